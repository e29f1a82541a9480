//! Hadoop IPC version 9, client and server.
//!
//! ```
//! use std::sync::Arc;
//!
//! use hadoop_protos::yarn::{GetGroupsForUserRequestProto, GetGroupsForUserResponseProto};
//! use heddle_rpc::protocols::admin;
//! use heddle_rpc::{Authentication, Client, Login, NoProxyUsers, Router, Server};
//! use tokio_util::sync::CancellationToken;
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let server = Server::bind("127.0.0.1:0", Default::default()).await?;
//! let client = Client::new(server.local_addr(), Login::simple("alice"), Default::default());
//! let router = Router::new(Authentication::simple(Arc::new(NoProxyUsers))).route(
//!     admin::GET_GROUPS_FOR_USER,
//!     |caller, _request| async move {
//!         Ok(GetGroupsForUserResponseProto { groups: vec![caller.user.clone()], ..Default::default() })
//!     },
//! );
//! tokio::spawn(server.serve(router, CancellationToken::new()));
//!
//! let request = GetGroupsForUserRequestProto { user: Some("bob".into()), ..Default::default() };
//! assert_eq!(client.call(admin::GET_GROUPS_FOR_USER, &request).await?.groups, ["alice"]);
//! # Ok(()) }
//! ```

mod client;
pub mod digest;
mod exception;
mod frame;
mod gssapi;
mod link;
mod options;
pub mod protocols;
mod server;
mod shield;
mod wire;
pub mod writable;

pub use client::{CallError, Client, HeldToken, Login, ServerPrincipals};
pub use exception::{RemoteException, class};
pub use frame::Encoded;
pub use heddle_conf::keys::rpc::Protection;
pub use link::{Link, Retry};
pub use options::{ClientOptions, ServerOptions};
pub use protocols::{Method, Protocol};
pub use server::{
    Activity, ActivityReport, AuthMethod, Authentication, Caller, CallerContext, Connections,
    KerberosService, NoProxyUsers, ProxyAuthorizer, Router, SECURITY_LOG, Server, ServiceAuthorizer,
    TokenOwner, TokenVerifier, listen, resolve, short_name,
};
