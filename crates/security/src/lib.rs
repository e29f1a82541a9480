//! Users, access lists, tokens and credentials files.
//!
//! No type here shows a secret in its `Debug` output. The wire messages do, so never log those.

mod acl;
mod audit;
mod credentials;
mod delegation;
mod gate;
mod groups;
mod hosts;
mod identity;
mod keys;
mod policy;
mod proxy_users;
mod token;
mod users;
mod yarn;

pub use acl::Acl;
pub use audit::{AUDIT_TARGET, Audit, Auditor};
pub use credentials::{Credentials, CredentialsError};
pub use delegation::*;
pub use gate::Gate;
pub use groups::{GroupSource, Groups, SystemGroups};
pub use identity::{Identity, LoginError};
pub use keys::{KeyMaker, KeyRing, MasterKey};
pub use proxy_users::ProxyUsers;
pub use token::{Token, decode_base64, token_service};
pub use users::current_user;
pub use yarn::{
    CLIENT_TOKEN_KIND, CONTAINER_TOKEN_KIND, ClientToken, ContainerToken, MASTER_TOKEN_KIND, MasterToken,
    NODE_TOKEN_KIND, NodeToken, TokenError,
};
