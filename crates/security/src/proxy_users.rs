//! `hadoop.proxyuser.*`: who may act for whom, and from where.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::sync::Arc;

use futures::future::BoxFuture;
use heddle_conf::keys::security as keys;
use heddle_conf::{ConfError, Configuration};
use heddle_rpc::{NoProxyUsers, ProxyAuthorizer, RemoteException};
use parking_lot::RwLock;

use crate::hosts::Hosts;
use crate::{Acl, Groups};

pub struct ProxyUsers {
    rules: RwLock<HashMap<String, Arc<Rule>>>,
    groups: Arc<Groups>,
}

struct Rule {
    whom: Acl,
    from: Hosts,
}

impl ProxyUsers {
    /// Looks up the hosts that the rules name, which may block.
    pub fn from_conf(conf: &Configuration, groups: Arc<Groups>) -> Result<Self, ConfError> {
        Ok(Self { rules: RwLock::new(read_rules(conf)?), groups })
    }

    /// Replaces the rules for later connections. May block; on an error the old rules stay.
    pub fn refresh(&self, conf: &Configuration) -> Result<(), ConfError> {
        *self.rules.write() = read_rules(conf)?;
        Ok(())
    }
}

fn read_rules(conf: &Configuration) -> Result<HashMap<String, Arc<Rule>>, ConfError> {
    let users: BTreeSet<_> =
        [&keys::PROXY_USERS, &keys::PROXY_GROUPS].into_iter().flat_map(|key| conf.members(key)).collect();
    let mut rules = HashMap::new();
    for user in users {
        let whom =
            Acl::new(conf.get(&keys::PROXY_USERS.of(&user))?, conf.get(&keys::PROXY_GROUPS.of(&user))?);
        let from = Hosts::read(conf, &keys::PROXY_HOSTS.of(&user))?;
        rules.insert(user, Arc::new(Rule { whom, from }));
    }
    Ok(rules)
}

impl ProxyAuthorizer for ProxyUsers {
    fn authorize<'a>(
        &'a self,
        real_user: &'a str,
        user: &'a str,
        from: IpAddr,
    ) -> BoxFuture<'a, Result<(), RemoteException>> {
        let rule = self.rules.read().get(real_user).cloned();
        Box::pin(async move {
            let rule = match rule {
                Some(rule) if rule.whom.look_up(user, Some(real_user), &self.groups).await => rule,
                _ => return Err(NoProxyUsers::refusal(real_user, user)),
            };
            if rule.from.contains(from) {
                return Ok(());
            }
            Err(RemoteException::authorization(format!(
                "Unauthorized connection for super-user: {real_user} from IP /{from}"
            )))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn both_the_user_and_the_host_must_be_allowed() {
        let mut conf = Configuration::from_pairs([
            ("hadoop.user.group.static.mapping.overrides", "alice=staff;bob=;carol="),
            ("hadoop.proxyuser.hive.groups", "staff"),
            ("hadoop.proxyuser.hive.users", "bob"),
            ("hadoop.proxyuser.hive.hosts", "localhost, 10.1.2.3/16"),
            ("hadoop.proxyuser.first.last.groups", "*"),
            ("hadoop.proxyuser.first.last.hosts", "*"),
            ("hadoop.proxyuser.hostless.users", "*"),
            ("hadoop.proxyuser.userless.hosts", "*"),
        ]);
        let proxies = ProxyUsers::from_conf(&conf, Groups::from_conf(&conf).unwrap().into()).unwrap();
        let refusal = async |real, user, from: &str| {
            proxies.authorize(real, user, from.parse().unwrap()).await.err().map(|refusal| refusal.message)
        };
        assert_eq!(refusal("hive", "alice", "127.0.0.1").await, None);
        assert_eq!(refusal("hive", "bob", "10.1.255.255").await, None);
        assert_eq!(refusal("first.last", "carol", "10.2.0.1").await, None);
        assert_eq!(
            refusal("hive", "carol", "127.0.0.1").await.unwrap(),
            "User: hive is not allowed to impersonate carol"
        );
        assert_eq!(
            refusal("hive", "bob", "10.2.0.1").await.unwrap(),
            "Unauthorized connection for super-user: hive from IP /10.2.0.1"
        );
        for real in ["hostless", "userless", "stranger"] {
            assert!(refusal(real, "alice", "127.0.0.1").await.is_some(), "{real}");
        }

        let error = proxies.refresh(conf.set("hadoop.proxyuser.hive.hosts", "10.2.0.0/99")).unwrap_err();
        assert!(error.to_string().contains("hadoop.proxyuser.hive.hosts"));
        assert_eq!(refusal("hive", "bob", "10.1.0.1").await, None);
        proxies.refresh(conf.set("hadoop.proxyuser.hive.hosts", "10.2.0.0/16")).unwrap();
        assert_eq!(refusal("hive", "bob", "10.2.0.1").await, None);
    }
}
