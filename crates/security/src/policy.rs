//! `hadoop-policy.xml`: who may use each protocol at all, and from where.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use futures::future::BoxFuture;
use heddle_conf::keys::kerberos::NM_PRINCIPAL;
use heddle_conf::keys::rpc as keys;
use heddle_conf::{ConfError, Configuration, HostPort, Key};
use heddle_kerberos::{Principal, with_host};
use heddle_rpc::protocols::*;
use heddle_rpc::{AuthMethod, Caller, RemoteException, SECURITY_LOG, ServiceAuthorizer};
use parking_lot::RwLock;
use tracing::{info, warn};

use crate::hosts::Hosts;
use crate::{Acl, Groups, Identity};

/// Each protocol's name on the wire, and in the keys. One that is missing here is closed to all.
const SERVICES: [(&str, &str); 12] = [
    (client::PROTOCOL.name, "applicationclient.protocol"),
    (master::PROTOCOL.name, "applicationmaster.protocol"),
    (resource_tracker::PROTOCOL.name, "resourcetracker.protocol"),
    (admin::PROTOCOL.name, "resourcemanager-administration.protocol"),
    (ha_service::PROTOCOL.name, "ha.service.protocol"),
    (container_management::PROTOCOL.name, "containermanagement.protocol"),
    (job_client::PROTOCOL.name, "job.client.protocol"),
    ("org.apache.hadoop.mapred.TaskUmbilicalProtocol", "job.task.protocol"),
    (HISTORY_CLIENT.name, "mrhs.client.protocol"),
    (history_admin::PROTOCOL.name, "mrhs.admin.refresh.protocol"),
    (user_mappings::PROTOCOL.name, "get.user.mappings.protocol"),
    (refresh_user_mappings::PROTOCOL.name, "refresh.user.mappings.protocol"),
];
/// The name of the keys that stand in for any that are not set.
const DEFAULT: &str = "service.authorization.default";

pub(crate) struct ServicePolicy {
    rules: RwLock<HashMap<&'static str, Arc<Rule>>>,
    groups: Arc<Groups>,
}

struct Rule {
    users: Acl,
    blocked_users: Acl,
    /// `None` allows any host.
    hosts: Option<Hosts>,
    blocked_hosts: Option<Hosts>,
    /// The one principal that may call, with the caller's name for `_HOST`.
    principal: Option<String>,
    /// Keeps users out even where no principal is named.
    is_for_services: bool,
}

impl ServicePolicy {
    pub fn from_conf(conf: &Configuration, groups: Arc<Groups>) -> Result<Self, ConfError> {
        Ok(Self { rules: RwLock::new(read_rules(conf)?), groups })
    }

    pub fn refresh(&self, conf: &Configuration) -> Result<(), ConfError> {
        let rules = read_rules(conf)?;
        *self.rules.write() = rules;
        Ok(())
    }

    /// Returns why not, in Hadoop's words.
    async fn judge(&self, caller: &Caller, protocol: &str) -> Result<(), String> {
        let rule = self.rules.read().get(protocol).cloned();
        let rule = rule.ok_or_else(|| format!("Protocol {:?} is not known.", format!("{protocol:.200}")))?;
        let from = caller.peer.ip().to_canonical();
        let refusal =
            |why: &str| format!("User {caller} is not authorized for protocol interface {protocol}: {why}");
        if let Some(pattern) = &rule.principal {
            let principal = principal_at(pattern, from).await;
            if caller.full_user != principal || !holds_own_ticket(caller) {
                return Err(refusal(&format!("this service is only accessible by {principal}")));
            }
        } else if rule.is_for_services && service_of(caller).is_none() {
            return Err(refusal(&format!("it is no node's principal ({NM_PRINCIPAL})")));
        }
        if !rule.users.admits(caller, &self.groups).await
            || rule.blocked_users.admits(caller, &self.groups).await
        {
            return Err(refusal("denied by configured ACL"));
        }
        let lists = |hosts: &Hosts| hosts.contains(from);
        if !rule.hosts.as_ref().is_none_or(lists) || rule.blocked_hosts.as_ref().is_some_and(lists) {
            return Err(format!("Host {from} is not authorized for protocol interface {protocol}"));
        }
        Ok(())
    }
}

impl ServiceAuthorizer for ServicePolicy {
    fn authorize<'a>(
        &'a self,
        caller: &'a Caller,
        protocol: &'a str,
    ) -> BoxFuture<'a, Result<(), RemoteException>> {
        Box::pin(async move {
            if let Err(why) = self.judge(caller, protocol).await {
                warn!(target: SECURITY_LOG, "Authorization failed for {caller} from {}: {why}", caller.peer);
                return Err(RemoteException::authorization(why));
            }
            info!(target: SECURITY_LOG, "Authorization successful for {caller} for protocol=interface {protocol}");
            Ok(())
        })
    }
}

/// A node is given the keys that sign container tokens. So under Kerberos, even with no policy, only a service's
/// principal may be one. Its host is not checked, since such a site need have no reverse DNS.
pub(crate) struct NodesOnly {
    /// `yarn.nodemanager.principal`. Where it is not set, any principal with a host will do.
    principal: Option<String>,
    /// The user that the ResourceManager runs as, who will do too.
    own_user: String,
}

impl NodesOnly {
    pub fn from_conf(conf: &Configuration, identity: &Identity) -> Result<Option<Self>, ConfError> {
        let nodes = Self { principal: conf.get(&NM_PRINCIPAL)?, own_user: identity.user().into() };
        Ok(heddle_kerberos::is_enabled(conf)?.then_some(nodes))
    }

    fn admits(&self, caller: &Caller) -> bool {
        let Some(theirs) = service_of(caller) else { return false };
        let is_like = |wanted: Principal| {
            wanted.service == theirs.service && wanted.realm.is_none_or(|realm| Some(realm) == theirs.realm)
        };
        let is_named = self.principal.as_deref().is_none_or(|text| Principal::parse(text).is_ok_and(is_like));
        is_named || caller.user == self.own_user
    }
}

impl ServiceAuthorizer for NodesOnly {
    fn authorize<'a>(
        &'a self,
        caller: &'a Caller,
        protocol: &'a str,
    ) -> BoxFuture<'a, Result<(), RemoteException>> {
        Box::pin(async move {
            if protocol != resource_tracker::PROTOCOL.name || self.admits(caller) {
                return Ok(());
            }
            Err(RemoteException::authorization(format!(
                "User {caller} is not authorized for protocol interface {protocol}: it is no node's principal \
                 ({NM_PRINCIPAL})"
            )))
        })
    }
}

/// The caller's principal, if it has a host and is the caller's own.
fn service_of(caller: &Caller) -> Option<Principal<'_>> {
    Principal::parse(&caller.full_user).ok().filter(|name| name.host.is_some() && holds_own_ticket(caller))
}

/// Whoever may act for a principal by name does not hold its keys.
fn holds_own_ticket(caller: &Caller) -> bool {
    caller.method == AuthMethod::Kerberos && caller.real_user.is_none()
}

async fn principal_at(pattern: &str, address: IpAddr) -> String {
    if !pattern.contains("_HOST") {
        return pattern.into();
    }
    let name =
        tokio::task::spawn_blocking(move || HostPort::new(address.to_string(), 0).canonical_name()).await;
    with_host(pattern, &name.ok().and_then(Result::ok).unwrap_or_else(|| address.to_string()))
}

pub(crate) fn with_policy_file(site: &Configuration) -> Result<Configuration, ConfError> {
    let name = site.environment().property("hadoop.policy.file").unwrap_or("hadoop-policy.xml");
    // A link that leads nowhere is an error, lest it open every service.
    let is_there = |path: &std::path::PathBuf| {
        !path.symlink_metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
    };
    Ok(match site.dir().map(|dir| dir.join(name)).filter(is_there) {
        Some(file) => site.clone().with_file(&file)?,
        None => site.clone(),
    })
}

fn read_rules(site: &Configuration) -> Result<HashMap<&'static str, Arc<Rule>>, ConfError> {
    let conf = with_policy_file(site)?;
    let (nodes, is_secure) = (conf.get(&NM_PRINCIPAL)?, heddle_kerberos::is_enabled(&conf) != Ok(false));
    let mut rules = HashMap::new();
    for (protocol, service) in SERVICES {
        let acl = |family, unset: &str| -> Result<_, ConfError> {
            let Some(key) = chosen::<Option<String>>(&conf, family, service) else {
                return Ok(Acl::parse(unset));
            };
            Ok(Acl::parse(&conf.get(&key)?.unwrap_or_default()))
        };
        let hosts = |family| chosen(&conf, family, service).map(|key| Hosts::read(&conf, &key)).transpose();
        let is_for_services = is_secure && protocol == resource_tracker::PROTOCOL.name;
        let rule = Rule {
            users: acl(&keys::SERVICE_USERS, "*")?,
            blocked_users: acl(&keys::SERVICE_BLOCKED_USERS, "")?,
            hosts: hosts(&keys::SERVICE_HOSTS)?,
            blocked_hosts: hosts(&keys::SERVICE_BLOCKED_HOSTS)?,
            principal: nodes.clone().filter(|_| is_for_services),
            is_for_services,
        };
        rules.insert(protocol, Arc::new(rule));
    }
    Ok(rules)
}

/// The service's own key of this family if it is set, or else the default one if that is.
fn chosen<T>(conf: &Configuration, family: &Key<T>, service: &str) -> Option<Key<T>> {
    [service, DEFAULT].into_iter().map(|name| family.of(name)).find(|key| conf.is_set(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(pairs: &[(&str, &str)]) -> ServicePolicy {
        let mut conf = Configuration::from_pairs(pairs.iter().copied());
        conf.set("hadoop.user.group.static.mapping.overrides", "alice=staff;bob=staff;carol=");
        ServicePolicy::from_conf(&conf, Groups::from_conf(&conf).unwrap().into()).unwrap()
    }

    fn caller(user: &str, from: &str) -> Caller {
        Caller::new(user, (from.parse::<IpAddr>().unwrap(), 1).into())
    }

    #[tokio::test]
    async fn users_and_hosts_must_be_allowed_and_not_blocked() {
        let policy = policy(&[
            ("security.service.authorization.default.acl", "carol"),
            ("security.service.authorization.default.hosts.blocked", "10.9.0.0/16"),
            ("security.applicationclient.protocol.acl", " staff"),
            ("security.applicationclient.protocol.acl.blocked", "bob"),
            ("security.applicationclient.protocol.hosts", "10.0.0.0/8"),
            ("security.job.client.protocol.acl", " "),
        ]);
        for (user, from, protocol, refusal) in [
            ("alice", "10.1.0.1", client::PROTOCOL.name, ""),
            ("alice", "::ffff:10.1.0.1", client::PROTOCOL.name, ""),
            ("bob", "10.1.0.1", client::PROTOCOL.name, "User bob (auth:SIMPLE) is not authorized"),
            ("carol", "10.1.0.1", client::PROTOCOL.name, "User carol"),
            ("alice", "11.1.0.1", client::PROTOCOL.name, "Host 11.1.0.1 is not authorized"),
            ("alice", "10.9.0.1", client::PROTOCOL.name, "Host 10.9.0.1"),
            ("carol", "11.1.0.1", admin::PROTOCOL.name, ""),
            ("alice", "11.1.0.1", admin::PROTOCOL.name, "User alice"),
            ("carol", "11.1.0.1", job_client::PROTOCOL.name, "User carol"),
            ("carol", "11.1.0.1", "other", "Protocol \"other\" is not known"),
        ] {
            let why = policy.judge(&caller(user, from), protocol).await.err().unwrap_or_default();
            assert!(why.starts_with(refusal) && why.is_empty() == refusal.is_empty(), "{user} {from}: {why}");
        }
    }

    #[test]
    fn without_a_policy_a_node_must_still_be_a_service() {
        for (wanted, principal, user, is_allowed) in [
            (Some("nm/_HOST@A"), "nm/any@A", "nm", true),
            (Some("nm/_HOST@A"), "node/any@A", "yarn", true),
            (Some("nm/_HOST@A"), "nm/any@B", "nm", false),
            (Some("nm/_HOST@A"), "hive/any@A", "hive", false),
            (None, "node/any@A", "node", true),
            (None, "alice@A", "alice", false),
        ] {
            let nodes = NodesOnly { principal: wanted.map(String::from), own_user: "yarn".into() };
            let caller =
                Caller { user: user.into(), method: AuthMethod::Kerberos, ..caller(principal, "10.0.0.1") };
            assert_eq!(nodes.admits(&caller), is_allowed, "{principal}");
            assert!(!nodes.admits(&Caller { real_user: Some("hive".into()), ..caller }));
        }
    }

    #[tokio::test]
    async fn only_the_principal_of_the_calling_host_may_be_a_node() {
        let policy =
            policy(&[("hadoop.security.authentication", "kerberos"), (NM_PRINCIPAL.name(), "nm/_HOST@A")]);
        let own = principal_at("nm/_HOST@A", [127, 0, 0, 1].into()).await;
        for (principal, real_user, is_allowed) in [
            (&*own, None, true),
            ("nm/other@A", None, false),
            ("alice@A", None, false),
            (&own, Some("hive"), false),
        ] {
            let real_user = real_user.map(String::from);
            let caller = Caller { method: AuthMethod::Kerberos, real_user, ..caller(principal, "127.0.0.1") };
            assert_eq!(
                policy.judge(&caller, resource_tracker::PROTOCOL.name).await.is_ok(),
                is_allowed,
                "{caller}"
            );
            assert_eq!(policy.judge(&caller, client::PROTOCOL.name).await, Ok(()));
        }
    }

    #[tokio::test]
    async fn a_policy_that_names_no_principal_still_keeps_users_from_being_nodes() {
        let policy = policy(&[("hadoop.security.authentication", "kerberos")]);
        for (principal, is_allowed) in [("node/any@A", true), ("alice@A", false)] {
            let caller = Caller { method: AuthMethod::Kerberos, ..caller(principal, "127.0.0.1") };
            assert_eq!(policy.judge(&caller, resource_tracker::PROTOCOL.name).await.is_ok(), is_allowed);
        }
    }
}
