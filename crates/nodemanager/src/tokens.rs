//! The delegation tokens with which the node reaches file systems for an application.

use std::collections::HashMap;
use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hadoop_protos::yarn::SystemCredentialsForAppsProto;
use heddle_records::ApplicationId;
use heddle_security::{Credentials, Identity, MASTER_TOKEN_KIND};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tracing::warn;

/// An application's tokens, as they are kept and handed to a child. Without Kerberos there are none.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Tokens(Credentials);

/// Whom work with remote files is done for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Owner {
    pub user: String,
    pub tokens: Tokens,
}

/// Knows the tokens that the ResourceManager has obtained in place of applications' own, which had grown too old.
pub struct TokenDesk {
    is_secure: bool,
    replacements: Mutex<HashMap<ApplicationId, Credentials>>,
}

impl Owner {
    /// It never has the daemon's login.
    pub fn identity(&self) -> Identity {
        Identity::of_tokens(&self.user, self.tokens.0.clone())
    }
}

impl TokenDesk {
    pub fn new(is_secure: bool) -> Self {
        Self { is_secure, replacements: Mutex::default() }
    }

    /// What a launch context's `tokens` hold for file systems.
    pub fn read(&self, storage: &[u8]) -> Tokens {
        let credentials = self.is_secure.then(|| Credentials::from_bytes(storage).ok()).flatten();
        let mut tokens = credentials.unwrap_or_default().tokens;
        tokens.retain(|_, token| token.kind != MASTER_TOKEN_KIND);
        Tokens(Credentials { tokens, ..Credentials::default() })
    }

    /// `tokens`, with each replacement in place of the token for the same service.
    pub fn freshen(&self, application: ApplicationId, Tokens(mut credentials): Tokens) -> Tokens {
        for new in self.replacements.lock().get(&application).iter().flat_map(|all| all.tokens.values()) {
            credentials.tokens.retain(|_, old| (&old.kind, &old.service) != (&new.kind, &new.service));
            credentials.add(new.clone());
        }
        Tokens(credentials)
    }

    /// A heartbeat's response brings the whole list, or nothing if it has not changed.
    pub fn replace(&self, list: &[SystemCredentialsForAppsProto]) {
        if !self.is_secure || list.is_empty() {
            return;
        }
        let read = |entry: &SystemCredentialsForAppsProto| {
            let id = ApplicationId::from(&*entry.appId);
            let credentials = Credentials::from_bytes(entry.credentialsForApp());
            Some((
                id,
                credentials.inspect_err(|error| warn!("cannot read the new tokens of {id}: {error}")).ok()?,
            ))
        };
        *self.replacements.lock() = list.iter().filter_map(read).collect();
    }
}

impl fmt::Debug for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.tokens.values()).finish()
    }
}

impl From<Tokens> for String {
    fn from(tokens: Tokens) -> Self {
        BASE64_STANDARD.encode(tokens.0.to_bytes())
    }
}

impl TryFrom<String> for Tokens {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let credentials =
            BASE64_STANDARD.decode(text).ok().and_then(|bytes| Credentials::from_bytes(&bytes).ok());
        credentials.map(Self).ok_or("its tokens are damaged")
    }
}

#[cfg(test)]
mod tests {
    use heddle_records::field;
    use heddle_security::Token;

    use super::*;

    const APPLICATION: ApplicationId = ApplicationId { cluster_timestamp: 1, id: 1 };

    /// Each token's alias, kind, service and password.
    fn storage(tokens: &[[&str; 4]]) -> Vec<u8> {
        let entry = |[alias, kind, service, password]: [String; 4]| {
            (alias, Token { identifier: "id".into(), password: password.into(), kind, service })
        };
        let tokens = tokens.iter().map(|fields| entry(fields.map(String::from))).collect();
        Credentials { tokens, secrets: [("shuffle".into(), "hunter2".into())].into() }.to_bytes()
    }

    fn passwords(tokens: &Tokens) -> Vec<&[u8]> {
        tokens.0.tokens.values().map(|token| &token.password[..]).collect()
    }

    #[test]
    fn only_under_kerberos_are_tokens_kept_and_never_the_masters_or_a_secret() {
        let storage = storage(&[["a", "HDFS", "nn", "hunter2"], ["b", MASTER_TOKEN_KIND, "", "master"]]);
        assert_eq!(TokenDesk::new(false).read(&storage), Tokens::default());
        let tokens = TokenDesk::new(true).read(&storage);
        assert!(passwords(&tokens) == [b"hunter2"] && tokens.0.secrets.is_empty());
        assert!(!format!("{tokens:?}").contains("hunter2"));
        assert_eq!(serde_json::from_str::<Tokens>(&serde_json::to_string(&tokens).unwrap()).unwrap(), tokens);
    }

    #[test]
    fn a_replacement_holds_for_its_application_and_service_until_the_next_list() {
        let desk = TokenDesk::new(true);
        let own = desk.read(&storage(&[["alias", "HDFS", "nn", "old"], ["other", "HDFS", "far", "far"]]));
        let list = |id: ApplicationId| {
            let credentials = Some(storage(&[["nn", "HDFS", "nn", "new"]]).into());
            [SystemCredentialsForAppsProto {
                appId: field(id),
                credentialsForApp: credentials,
                ..Default::default()
            }]
        };
        desk.replace(&list(APPLICATION));
        desk.replace(&[]);
        assert_eq!(passwords(&desk.freshen(APPLICATION, own.clone())), [b"new", b"far"]);
        desk.replace(&list(ApplicationId { id: 2, ..APPLICATION }));
        assert_eq!(desk.freshen(APPLICATION, own.clone()), own);
    }
}
