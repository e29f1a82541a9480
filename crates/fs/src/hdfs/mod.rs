//! HDFS, through a client of our own and, for erasure-coded files, `hdfs-native`.

mod client;
mod direct;
mod library;

use std::num::NonZeroUsize;
use std::sync::Arc;

use heddle_conf::keys::fs as keys;
use heddle_conf::keys::security::TOKEN_SERVICE_USES_IP;
use heddle_conf::{ConfError, Configuration, HostPort};
use heddle_security::{Identity, Token, token_service};
use lru::LruCache;
use parking_lot::Mutex;
use url::Url;

use crate::defaults::Defaults;
use crate::fingerprint::Fingerprint;
use crate::{FsError, HDFS_TOKEN_KIND, Location, helper};
pub use client::Client;
use direct::NameService;
use library::{Library, Settings};

/// Each client holds connections for one identity and one file system.
const MAX_CLIENTS: NonZeroUsize = NonZeroUsize::new(64).unwrap();
const NAMENODE_PORT: u16 = 8020;
/// Starts the service of a token that is good for every NameNode of a nameservice.
const NAMESERVICE_PREFIX: &str = "ha-hdfs:";

type Cache = LruCache<(Url, Fingerprint, bool), Arc<Client>>;

pub struct Clients {
    settings: Settings,
    /// Laid over `settings` for a lone NameNode, to which the library would apply the long pauses of HA.
    without_failover: Settings,
    direct: Arc<direct::Options>,
    defaults: Defaults,
    services_use_ip: bool,
    cache: Mutex<Cache>,
}

impl Clients {
    pub fn new(conf: &Configuration) -> Result<Self, ConfError> {
        let passed_on = [
            keys::NAMENODE_ADDRESS.name(),
            keys::FAILOVER.name(),
            keys::USE_DATANODE_HOSTNAME.name(),
            keys::SOCKET_TIMEOUT.name(),
            keys::DATA_TRANSFER_PROTECTION.name(),
            keys::REPLICATION.name(),
            keys::REPLACE_DATANODE.name(),
            keys::REPLACE_DATANODE_POLICY.name(),
            keys::REPLACE_DATANODE_BEST_EFFORT.name(),
            TOKEN_SERVICE_USES_IP.name(),
            "dfs.namenode.kerberos.principal",
            "hadoop.rpc.protection",
            "hadoop.security.authentication",
            "ipc.client.",
        ];
        let prefixes = passed_on.iter().map(|name| name.trim_end_matches("{}"));
        // Hadoop trims values and takes an empty one as unset. The library does neither.
        let mut settings: Settings = prefixes
            .flat_map(|prefix| conf.with_prefix(prefix))
            .map(|(name, value)| (name.to_owned(), value.trim().to_owned()))
            .filter(|(_, value)| !value.is_empty())
            .collect();
        for nameservice in conf.members(&keys::NAMENODES) {
            let key = keys::NAMENODES.of(&nameservice);
            settings.insert(key.name().into(), conf.get(&key)?.join(","));
        }

        let defaults = Defaults::new(conf)?;
        // The library reads fewer spellings of these than Hadoop does.
        settings.insert(keys::BLOCK_SIZE.name().into(), conf.get(&keys::BLOCK_SIZE)?.0.to_string());
        settings.insert(keys::UMASK.name().into(), format!("{:03o}", defaults.umask));

        let pause = conf.get(&keys::CONNECT_RETRY_INTERVAL)?.as_millis().to_string();
        let without_failover = [
            ("max.attempts", conf.get(&keys::CONNECT_RETRIES)?.to_string()),
            ("sleep.base.millis", pause.clone()),
            ("sleep.max.millis", pause),
        ];
        Ok(Self {
            settings,
            without_failover: without_failover
                .map(|(part, value)| (keys::FAILOVER.of(part).name().into(), value))
                .into(),
            defaults,
            services_use_ip: conf.get(&TOKEN_SERVICE_USES_IP)?,
            direct: Arc::new(direct::Options::new(conf)?),
            cache: Mutex::new(LruCache::new(MAX_CLIENTS)),
        })
    }

    pub fn is_secure(&self) -> bool {
        self.direct.is_secure
    }

    pub async fn get(
        &self,
        location: &Location,
        who: &Identity,
        helpers: Option<&Arc<helper::Pool>>,
    ) -> Result<Arc<Client>, FsError> {
        let key = (self.endpoint(location)?, Fingerprint::of(who), helpers.is_some());
        if let Some(client) = self.cache.lock().get(&key) {
            return Ok(client.clone());
        }
        let token = self.token_for(location, who).await?;
        let login = match token {
            Some(token) => who.login().with_token(token.identifier.clone(), token.password.clone()),
            None => who.login(),
        };
        let mut settings = self.settings.clone();
        if key.0.port().is_some() {
            settings.extend(self.without_failover.clone());
        }
        let service = NameService::new(&self.namenodes(location)?, who.user(), &login, self.direct.clone());
        let client = Arc::new(Client {
            service: Arc::new(service),
            library: Library::new(key.0.clone(), settings, who, token, self.is_secure()),
            helper: helpers.map(|pool| helper::Client::new(pool.clone(), location, who)),
            defaults: self.defaults,
        });
        Ok(self.cache.lock().get_or_insert(key, || client).clone())
    }

    async fn token_for<'a>(
        &self,
        location: &Location,
        who: &'a Identity,
    ) -> Result<Option<&'a Token>, FsError> {
        if who.credentials().token_of_kind(HDFS_TOKEN_KIND).is_none() {
            return Ok(None);
        }
        let service = self.token_service(location).await?;
        Ok(who
            .credentials()
            .tokens
            .values()
            .find(|token| token.kind == HDFS_TOKEN_KIND && token.service == service))
    }

    /// The name under which every client looks for the token of this file system.
    pub async fn token_service(&self, location: &Location) -> Result<String, FsError> {
        let endpoint = self.endpoint(location)?;
        let host = endpoint.host_str().unwrap_or_default();
        let Some(port) = endpoint.port() else { return Ok(format!("{NAMESERVICE_PREFIX}{host}")) };
        let service = token_service(host.trim_matches(['[', ']']), port, self.services_use_ip).await;
        service.map_err(|error| FsError::failed(location, format!("cannot look up {host}: {error}")))
    }

    /// The root of the file system that a token's service names.
    pub fn issuer(&self, token: &Token) -> Result<Location, FsError> {
        let invalid =
            |reason: String| FsError::InvalidLocation { text: format!("{:?}", token.service), reason };
        if let Some(name) = token.service.strip_prefix(NAMESERVICE_PREFIX) {
            let key = keys::NAMENODES.of(name);
            if !self.settings.contains_key(key.name()) {
                return Err(invalid(format!("{} is not set", key.name())));
            }
            return Location::new("hdfs", name, "/");
        }
        match token.service.rsplit_once(':') {
            Some((host, port)) if host.contains(':') => {
                Location::new("hdfs", &format!("[{host}]:{port}"), "/")
            }
            Some(_) => Location::new("hdfs", &token.service, "/"),
            None => Err(invalid("a token's service must name a nameservice, or a host and a port".into())),
        }
    }

    /// Whether `location` is on the `default` file system, or names a nameservice or a NameNode of the settings.
    pub fn is_of_site(&self, location: &Location, default: &Location) -> bool {
        let Ok(endpoint) = self.endpoint(location) else { return false };
        let prefix = keys::NAMENODE_ADDRESS.name().trim_end_matches(".{}");
        let listed = self.settings.iter().filter(|(name, _)| name.starts_with(prefix));
        let mut known = listed.flat_map(|(_, address)| Location::new("hdfs", address, "/"));
        let is_same = |other: &Location| {
            other.scheme() == "hdfs" && self.endpoint(other).is_ok_and(|it| it == endpoint)
        };
        endpoint.port().is_none() || is_same(default) || known.any(|other| is_same(&other))
    }

    fn namenodes(&self, location: &Location) -> Result<Vec<String>, FsError> {
        let endpoint = self.endpoint(location)?;
        let name = endpoint.authority();
        let Some(ids) = self.settings.get(keys::NAMENODES.of(name).name()) else {
            return Ok(vec![name.into()]);
        };
        let address = |id| {
            let key = keys::NAMENODE_ADDRESS.of(&format!("{name}.{id}"));
            let text = self.settings.get(key.name()).ok_or_else(|| format!("{} is not set", key.name()))?;
            HostPort::parse(text, Some(NAMENODE_PORT)).map(|address| address.to_string())
        };
        // Like Hadoop, do with those that have an address.
        let (found, missing): (Vec<_>, Vec<_>) = ids.split(',').map(address).partition(Result::is_ok);
        let addresses = if found.is_empty() { missing } else { found };
        addresses.into_iter().collect::<Result<_, _>>().map_err(|reason| location.invalid(reason))
    }

    /// The library tells a nameservice from a host by the absence of a port. Hadoop asks the configuration.
    fn endpoint(&self, location: &Location) -> Result<Url, FsError> {
        let parse = |text: String| Url::parse(&text).map_err(|error| location.invalid(error));
        let given = parse(format!("hdfs://{}", location.authority()))?;
        match given.host_str() {
            None => Err(location.invalid("it names no NameNode, and fs.defaultFS is not HDFS")),
            Some(name) if self.settings.contains_key(keys::NAMENODES.of(name).name()) => {
                parse(format!("hdfs://{name}"))
            }
            Some(host) => parse(format!("hdfs://{host}:{}", given.port().unwrap_or(NAMENODE_PORT))),
        }
    }
}

#[cfg(test)]
mod tests {
    use heddle_security::Credentials;

    use super::*;

    fn token(service: &str) -> Token {
        Token {
            identifier: "id".into(),
            password: "secret".into(),
            kind: HDFS_TOKEN_KIND.into(),
            service: service.into(),
        }
    }

    fn clients() -> Clients {
        let conf = Configuration::from_pairs([
            ("dfs.ha.namenodes.Main", " nn1,\n nn2 "),
            ("dfs.namenode.rpc-address.Main.nn1", " 127.0.0.1:1 "),
            ("dfs.data.transfer.protection", " "),
        ]);
        Clients::new(&conf).unwrap()
    }

    #[test]
    fn nameservices_lose_their_port_and_hosts_gain_one() {
        for (location, endpoint) in [
            ("hdfs://Main/a", "hdfs://Main"),
            ("hdfs://Main:8020/a", "hdfs://Main"),
            ("hdfs://host/a", "hdfs://host:8020"),
            ("hdfs://someone@host:9000/a", "hdfs://host:9000"),
        ] {
            assert_eq!(clients().endpoint(&location.parse().unwrap()).unwrap().as_str(), endpoint);
        }
    }

    #[tokio::test]
    async fn a_tokens_service_leads_back_to_its_file_system() {
        for (root, service) in [
            ("hdfs://Main/", "ha-hdfs:Main"),
            ("hdfs://127.0.0.1:9000/", "127.0.0.1:9000"),
            ("hdfs://[0:0:0:0:0:0:0:1]:9000/", "0:0:0:0:0:0:0:1:9000"),
        ] {
            assert_eq!(clients().token_service(&root.parse().unwrap()).await.unwrap(), service);
            assert_eq!(clients().issuer(&token(service)).unwrap().to_string(), root);
        }
        let unknown = clients().issuer(&token("ha-hdfs:Other")).unwrap_err().to_string();
        assert!(unknown.contains("dfs.ha.namenodes.Other is not set"), "{unknown}");
        assert!(clients().issuer(&token("")).is_err());
    }

    #[test]
    fn values_reach_the_library_as_hadoop_reads_them() {
        let settings = clients().settings;
        assert_eq!(settings["dfs.ha.namenodes.Main"], "nn1,nn2");
        assert_eq!(settings["dfs.namenode.rpc-address.Main.nn1"], "127.0.0.1:1");
        assert!(!settings.contains_key("dfs.data.transfer.protection"));
    }

    #[tokio::test]
    async fn clients_are_shared_per_user_and_bounded() {
        let (clients, location) = (clients(), "hdfs://Main/".parse().unwrap());
        let first = clients.get(&location, &"ada".into(), None).await.unwrap();
        assert!(Arc::ptr_eq(&first, &clients.get(&location, &"ada".into(), None).await.unwrap()));
        for user in 0..MAX_CLIENTS.get() {
            // The same name, with another application's token.
            let (mut credentials, id) = (Credentials::default(), user.to_string().into());
            credentials.add(Token { identifier: id, ..token("ha-hdfs:Main") });
            let other = Identity::of_tokens("ada", credentials);
            assert!(!Arc::ptr_eq(&first, &clients.get(&location, &other, None).await.unwrap()));
        }
        assert_eq!(Arc::strong_count(&first), 1);
    }

    #[test]
    fn only_servers_that_the_settings_name_are_the_sites() {
        let systems = crate::FileSystems::new(&Configuration::from_pairs([
            ("fs.defaultFS", "hdfs://near"),
            ("dfs.ha.namenodes.far", "a"),
            ("dfs.namenode.rpc-address.far.a", "member:9000"),
        ]));
        let is_of_site = |text: &str| systems.as_ref().unwrap().is_of_site(&text.parse().unwrap());
        let own =
            ["/a", "file:///a", "hdfs:///a", "hdfs://near:8020/a", "hdfs://far/a", "hdfs://member:9000/a"];
        assert_eq!(own.map(is_of_site), [true; 6]);
        let others = [
            "hdfs://near:1/a",
            "hdfs://near@other/a",
            "hdfs://member/a",
            "webhdfs://near/a",
            "har://hdfs-other/a",
        ];
        assert_eq!(others.map(is_of_site), [false; 5]);
    }
}
