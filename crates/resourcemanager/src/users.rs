//! Who callers are, whom they may act for, and who administers. A standby needs these too.

use std::sync::Arc;

use heddle_conf::keys::resourcemanager as keys;
use heddle_conf::{ConfError, Configuration};
use heddle_rpc::Caller;
use heddle_security::{Acl, Groups, Identity, ProxyUsers};
use parking_lot::RwLock;

use crate::cluster::{Member, Requester, audit};
use crate::refusal::Refusal;

/// The target of operators' calls in the audit log.
pub const ADMIN_SERVICE: &str = "AdminService";

pub struct Users {
    /// The daemon's own.
    pub identity: Identity,
    /// Who may log in at each port.
    pub access: heddle_security::Gate,
    pub groups: Arc<Groups>,
    pub proxy_users: Arc<ProxyUsers>,
    admins: RwLock<Acl>,
}

/// Whatever takes a configuration may look up names, which blocks.
impl Users {
    pub fn from_conf(conf: &Configuration, identity: Identity) -> Result<Self, ConfError> {
        let groups = Arc::new(heddle_directory::groups(conf)?);
        let proxy_users = Arc::new(ProxyUsers::from_conf(&with_own_proxy_rules(conf), groups.clone())?);
        let access = heddle_security::Gate::new(conf, &identity, groups.clone())?;
        Ok(Self { access, groups, proxy_users, admins: RwLock::new(admins(conf, &identity)?), identity })
    }

    pub fn refresh_admins(&self, conf: &Configuration) -> Result<Acl, ConfError> {
        let admins = admins(conf, &self.identity)?;
        *self.admins.write() = admins.clone();
        Ok(admins)
    }

    pub fn refresh_proxy_users(&self, conf: &Configuration) -> Result<(), ConfError> {
        self.proxy_users.refresh(&with_own_proxy_rules(conf))
    }

    pub async fn identify(&self, caller: Arc<Caller>) -> Requester {
        Requester { groups: self.groups.of(&caller.user).await, caller }
    }

    pub async fn groups_of(&self, user: String) -> Member {
        Member { groups: self.groups.of(&user).await, user }
    }

    /// Holds whether or not ACLs are enabled.
    pub async fn is_admin(&self, caller: Arc<Caller>) -> bool {
        self.identify(caller).await.is_on(&self.admins.read())
    }

    pub async fn require_admin(&self, caller: Arc<Caller>, method: &'static str) -> Result<(), Refusal> {
        if self.is_admin(caller.clone()).await {
            return Ok(());
        }
        audit(&caller, method, ADMIN_SERVICE).refused("");
        Err(Refusal::NotAdmin { user: caller.user.clone(), method })
    }
}

/// The site's administrators, and the user that this daemon runs as.
pub fn admins(conf: &Configuration, daemon: &Identity) -> Result<Acl, ConfError> {
    let mut admins = Acl::parse(&conf.get(&keys::ADMIN_ACL)?);
    if !daemon.user().is_empty() {
        admins.add_user(daemon.user().to_owned());
    }
    Ok(admins)
}

/// Lays this daemon's own proxy-user keys over the shared ones.
fn with_own_proxy_rules(conf: &Configuration) -> Configuration {
    let own = keys::PROXY_USER_RULES.of("");
    let mut merged = conf.clone();
    for (name, value) in conf.with_prefix(own.name()) {
        merged.set(&name.replacen(own.name(), "hadoop.proxyuser.", 1), value);
    }
    merged
}

#[cfg(test)]
mod tests {
    use heddle_rpc::ProxyAuthorizer;

    use super::*;

    #[tokio::test]
    async fn admins_and_proxy_users_follow_a_refresh() {
        let users =
            Users::from_conf(&Configuration::from_pairs([("yarn.admin.acl", "ann")]), "yarn".into()).unwrap();
        let rights = async || {
            let bob = Caller::new("bob", ([127, 0, 0, 1], 9).into());
            let may_impersonate = users.proxy_users.authorize("bob", "ann", bob.peer.ip()).await.is_ok();
            (users.require_admin(Arc::new(bob), "x").await.is_ok(), may_impersonate)
        };
        assert_eq!(rights().await, (false, false));
        let changed = Configuration::from_pairs([
            ("yarn.admin.acl", "bob"),
            ("hadoop.proxyuser.bob.users", "*"),
            ("yarn.resourcemanager.proxyuser.bob.hosts", "*"),
        ]);
        users.refresh_admins(&changed).unwrap();
        users.refresh_proxy_users(&changed).unwrap();
        assert_eq!(rights().await, (true, true));
    }
}
