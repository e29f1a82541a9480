//! The tokens and secrets that a job is given. Its containers have no Kerberos ticket, so these are all they have.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::net::IpAddr;

use hadoop_protos::security::GetDelegationTokenRequestProto;
use heddle_conf::addresses::{RmService, rm_addresses};
use heddle_conf::keys::{core, job_client, job_master, kerberos, logs, security};
use heddle_conf::{ConfError, Configuration, Key};
use heddle_formats::writable;
use heddle_fs::Location;
use heddle_mr_protocol::for_new_job;
use heddle_rpc::protocols::job_client::GET_DELEGATION_TOKEN;
use heddle_rpc::protocols::{HISTORY_CLIENT, client};
use heddle_rpc::{Client, ClientOptions, Protocol};
use heddle_security::{Credentials, Identity, Token};
use tracing::warn;

use crate::{Error, JobClient};

const LONGEST_FILE: u64 = 4 << 20;
/// A job's tasks reach no other file system that gives tokens.
const SCHEMES: [&str; 2] = ["hdfs", "viewfs"];

/// Whom a client acts as: this process's user, with the tokens of `mapreduce.job.credentials.binary` too.
pub fn identity(conf: &Configuration) -> Result<Identity, Error> {
    let identity = Identity::of_user(conf)?;
    let Some(bytes) = read_file(conf, &job_client::TOKEN_FILE)? else { return Ok(identity) };
    let given =
        Credentials::from_bytes(&bytes).map_err(|error| conf.invalid(&job_client::TOKEN_FILE, error))?;
    let mut credentials = identity.credentials().clone();
    credentials.tokens.extend(given.tokens);
    credentials.secrets.extend(given.secrets);
    Ok(identity.with_credentials(credentials))
}

/// What the job is still to get from servers.
pub struct Wanted {
    /// One in each file system.
    places: Vec<Location>,
    /// The ResourceManager's principal.
    renewer: String,
}

impl JobClient {
    /// What the job gets without a call: the client's own tokens and secrets, and those of the job's files.
    pub(crate) fn given_credentials(&self) -> Result<Credentials, ConfError> {
        let mut credentials = for_new_job(self.identity.credentials().clone());
        let secrets = read_secrets(&self.conf)?.into_iter();
        credentials.secrets.extend(secrets.map(|(alias, secret)| (alias, secret.into())));
        Ok(credentials)
    }

    /// `None` without Kerberos, and then `places` is not called.
    pub(crate) fn wanted_tokens(
        &self,
        places: impl FnOnce() -> Vec<Location>,
    ) -> Result<Option<Wanted>, Error> {
        if !self.identity.is_secure() {
            return Ok(None);
        }
        let (conf, mut places) = (&self.conf, places());
        for server in conf.get(&job_client::TOKEN_SERVERS)? {
            let place = self.files.resolve(&server);
            places.push(place.map_err(|error| conf.invalid(&job_client::TOKEN_SERVERS, error))?);
        }
        let mut seen = BTreeSet::new();
        places.retain(|place| {
            SCHEMES.contains(&place.scheme())
                && seen.insert((place.scheme().to_owned(), place.authority().to_owned()))
        });
        Ok(Some(Wanted { places, renewer: renewer(conf)? }))
    }

    /// Adds the tokens that `credentials` lack.
    pub(crate) async fn obtain_tokens(
        &self,
        wanted: Wanted,
        credentials: &mut Credentials,
    ) -> Result<(), Error> {
        let Wanted { places, renewer } = wanted;
        for place in &places {
            self.obtain_for(place, &renewer, credentials).await?;
        }
        // The job can do without its logs, and a ResourceManager may get the nodes a token itself.
        if let Some(root) = log_root(&self.conf)?
            && let Err(error) =
                async { self.obtain_for(&self.files.resolve(&root)?, &renewer, credentials).await }.await
        {
            warn!("the job's logs may not be aggregated: {error}");
        }
        self.obtain_history_token(renewer, credentials).await
    }

    async fn obtain_for(
        &self,
        place: &Location,
        renewer: &str,
        credentials: &mut Credentials,
    ) -> Result<(), Error> {
        let host = place.authority().rsplit_once(':').map_or(place.authority(), |(host, _)| host);
        let is_renewed = self.conf.get(&job_client::UNRENEWED_SERVERS)?.iter().all(|other| other != host);
        // The ResourceManager passes over a token that names no renewer.
        let renewer = if is_renewed { renewer } else { "" };
        let obtained = self.files.systems().obtain_tokens(place, &self.identity, renewer, credentials).await;
        obtained.map(drop).map_err(Error::FileSystemToken)
    }

    /// A job that holds a token for the ResourceManager submits jobs itself, and must be able to follow them to
    /// the history server.
    async fn obtain_history_token(
        &self,
        renewer: String,
        credentials: &mut Credentials,
    ) -> Result<(), Error> {
        let has_token_for = |protocol: &Protocol| {
            protocol.token_kind.is_some_and(|kind| credentials.token_of_kind(kind).is_some())
        };
        if !self.conf.is_set(&job_master::HISTORY_ADDRESS)
            || !has_token_for(&client::PROTOCOL)
            || has_token_for(&HISTORY_CLIENT)
        {
            return Ok(());
        }
        let address = self.conf.get(&job_master::HISTORY_ADDRESS)?;
        let use_ip = self.conf.get(&security::TOKEN_SERVICE_USES_IP)?;
        let service = heddle_security::token_service(&address.host, address.port, use_ip).await?;
        let server = Client::new(address, self.identity.login(), ClientOptions::from_conf(&self.conf)?);
        let request = GetDelegationTokenRequestProto { renewer: Some(renewer), ..Default::default() };
        let response = server.call(GET_DELEGATION_TOKEN.on(&HISTORY_CLIENT), &request).await;
        credentials.add(Token { service, ..Token::from(&*response.map_err(Error::HistoryToken)?.token) });
        Ok(())
    }
}

/// The members of an HA pair differ only in their hosts, and a NameNode keeps just the renewer's short name.
fn renewer(conf: &Configuration) -> Result<String, ConfError> {
    let missing = || conf.invalid(&kerberos::RM_PRINCIPAL, "must be set, as the renewer of the job's tokens");
    let pattern = conf.get(&kerberos::RM_PRINCIPAL)?.ok_or_else(missing)?;
    let host = rm_addresses(conf, RmService::Client)?.into_iter().next().map(|address| {
        let name = address.host.parse::<IpAddr>().ok().and_then(|_| address.canonical_name().ok());
        name.unwrap_or(address.host)
    });
    Ok(heddle_kerberos::with_host(&pattern, &host.unwrap_or_default()))
}

/// Where nodes put the job's logs, with the job's tokens.
fn log_root(conf: &Configuration) -> Result<Option<String>, ConfError> {
    if !conf.get(&core::LOG_AGGREGATION)? {
        return Ok(None);
    }
    let of_format = conf.get(&logs::FORMATS)?.first().map(|format| conf.get(&logs::FORMAT_ROOT.of(format)));
    Ok(Some(of_format.transpose()?.flatten().unwrap_or(conf.get(&logs::ROOT)?)))
}

/// The settings that `mapreduce.job.send-token-conf` selects, as a Writable `Configuration`.
pub fn renewer_settings(conf: &Configuration) -> Result<Option<Vec<u8>>, ConfError> {
    const NO_SOURCES: i32 = -1;
    let key = &job_client::RENEWER_KEYS;
    let Some(pattern) = conf.get(key)? else { return Ok(None) };
    let whole_name = heddle_java_regex::whole(&pattern, heddle_java_regex::compile);
    let whole_name = whole_name.map_err(|error| conf.invalid(key, error))?;
    let settings = Vec::from_iter(conf.iter().filter(|(name, _)| whole_name.is_match(name).unwrap_or(false)));
    let mut bytes = Vec::new();
    writable::write_length(&mut bytes, settings.len());
    for (name, value) in settings {
        writable::write_text(&mut bytes, name);
        writable::write_text(&mut bytes, &value);
        bytes.extend(NO_SOURCES.to_be_bytes());
    }
    Ok(Some(bytes))
}

fn read_secrets(conf: &Configuration) -> Result<BTreeMap<String, String>, ConfError> {
    let key = &job_client::SECRETS_FILE;
    let Some(bytes) = read_file(conf, key)? else { return Ok(BTreeMap::new()) };
    // The parser's own message would quote the file.
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        conf.invalid(
            key,
            format!("expected a JSON object of strings in UTF-8; see line {line}, column {column}"),
        )
    })
}

/// The local file that `key` names, by a path or a `file:` URI.
fn read_file(conf: &Configuration, key: &Key<Option<String>>) -> Result<Option<Vec<u8>>, ConfError> {
    let Some(name) = conf.get(key)? else { return Ok(None) };
    let uri = name.parse::<Location>().ok().filter(|uri| uri.scheme() == "file");
    let mut bytes = Vec::new();
    File::open(uri.as_ref().map_or(name.as_str(), Location::path))
        .and_then(|file| file.take(LONGEST_FILE + 1).read_to_end(&mut bytes))
        .map_err(|error| conf.invalid(key, error))?;
    if bytes.len() as u64 > LONGEST_FILE {
        return Err(conf.invalid(key, format!("the file is longer than {LONGEST_FILE} bytes")));
    }
    Ok(Some(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_file(key: &Key<Option<String>>, content: &[u8]) -> (tempfile::NamedTempFile, Configuration) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        let conf = Configuration::from_pairs([(key.name(), format!("file://{}", file.path().display()))]);
        (file, conf)
    }

    #[test]
    fn secrets_are_read_however_saved_and_no_error_shows_one() {
        let read = |content: &[u8]| {
            let (_file, conf) = with_file(&job_client::SECRETS_FILE, content);
            read_secrets(&conf)
        };
        for text in ["{\"a\":\"hunter2\"}", "\u{feff}{\r\n \"a\": \"hunter2\"\r\n}\r\n"] {
            assert_eq!(read(text.as_bytes()).unwrap(), BTreeMap::from([("a".into(), "hunter2".into())]));
        }
        for wrong in [&b"\"hunter2\""[..], b"{\"a\": [\"hunter2\"]}", b"\xff\xfe{\0}\0", b""] {
            let message = read(wrong).unwrap_err().to_string();
            assert!(message.contains("JSON object") && !message.contains("hunter2"), "{message}");
        }
        assert!(read(&vec![b' '; 5 << 20]).unwrap_err().to_string().contains("longer than"));
    }

    #[test]
    fn a_token_file_adds_to_the_clients_credentials() {
        let mut given = Credentials::default();
        given.secrets.insert("alias".into(), "secret".into());
        let (_file, conf) = with_file(&job_client::TOKEN_FILE, &given.to_bytes());
        assert_eq!(identity(&conf).unwrap().credentials(), &given);
        let (_file, conf) = with_file(&job_client::TOKEN_FILE, b"text");
        assert!(identity(&conf).unwrap_err().to_string().contains(job_client::TOKEN_FILE.name()));
    }

    #[test]
    fn the_renewer_is_the_first_resource_manager() {
        let mut conf = Configuration::from_pairs([
            ("yarn.resourcemanager.ha.enabled", "true"),
            ("yarn.resourcemanager.ha.rm-ids", "a,b"),
            ("yarn.resourcemanager.hostname.a", "First.invalid"),
            ("yarn.resourcemanager.hostname.b", "second.invalid"),
        ]);
        assert!(renewer(&conf).unwrap_err().to_string().contains("yarn.resourcemanager.principal"));
        let conf = conf.set("yarn.resourcemanager.principal", "rm/_HOST@REALM");
        assert_eq!(renewer(conf).unwrap(), "rm/first.invalid@REALM");
    }

    #[test]
    fn the_renewer_gets_the_keys_whose_whole_names_match() {
        let mut conf = Configuration::from_pairs([("my.a", "${my.ab}"), ("my.ab", "1")]);
        assert_eq!(renewer_settings(&conf), Ok(None));
        let conf = conf.set(job_client::RENEWER_KEYS.name(), r"my\.a|other");
        assert_eq!(renewer_settings(conf).unwrap().unwrap(), b"\x01\x04my.a\x011\xff\xff\xff\xff");
    }
}
