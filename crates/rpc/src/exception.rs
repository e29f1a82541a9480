//! Errors as they cross the wire: a Java class name and a message.

use std::borrow::Cow;
use std::fmt;

use hadoop_protos::yarn::SerializedExceptionProto;

/// A failure that the other side rebuilds as an instance of `class`. Java callers choose by that class
/// whether to retry, fail over or give up: under failover, most kinds of `IOException` are retried for a long
/// time, and YARN's own exceptions never.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct RemoteException {
    pub class: Cow<'static, str>,
    /// From a Java server, this ends in a stack trace.
    pub message: String,
}

impl RemoteException {
    pub fn new(class: impl Into<Cow<'static, str>>, message: impl fmt::Display) -> Self {
        Self { class: class.into(), message: message.to_string() }
    }

    /// Whether this is exactly the given class; subclasses do not count.
    pub fn is(&self, class: &str) -> bool {
        self.class == class
    }

    /// The message without any stack trace.
    pub fn summary(&self) -> &str {
        self.message.split_once("\n\tat ").map_or(&self.message, |(summary, _trace)| summary)
    }
}

impl fmt::Display for RemoteException {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.class, self.summary())
    }
}

/// The form in which a NodeManager reports the failure of one container among several.
impl From<RemoteException> for SerializedExceptionProto {
    fn from(exception: RemoteException) -> Self {
        Self {
            trace: Some(format!("{exception}\n")),
            class_name: Some(exception.class.into_owned()),
            message: Some(exception.message),
            ..Default::default()
        }
    }
}

impl From<&SerializedExceptionProto> for RemoteException {
    fn from(proto: &SerializedExceptionProto) -> Self {
        Self::new(proto.class_name().to_owned(), proto.message())
    }
}

macro_rules! classes {
    ($($constant:ident $constructor:ident $class:literal)*) => {
        /// Hadoop's exception classes, for [`RemoteException::is`].
        pub mod class {
            $(pub const $constant: &str = $class;)*
        }

        impl RemoteException {
            $(
                #[doc = concat!("A `", $class, "`.")]
                pub fn $constructor(message: impl fmt::Display) -> Self {
                    Self::new(class::$constant, message)
                }
            )*
        }
    };
}

classes! {
    IO io "java.io.IOException"
    ILLEGAL_ARGUMENT illegal_argument "java.lang.IllegalArgumentException"
    UNSUPPORTED_OPERATION unsupported_operation "java.lang.UnsupportedOperationException"
    SASL sasl "javax.security.sasl.SaslException"

    ACCESS_CONTROL access_control "org.apache.hadoop.security.AccessControlException"
    AUTHORIZATION authorization "org.apache.hadoop.security.authorize.AuthorizationException"
    INVALID_TOKEN invalid_token "org.apache.hadoop.security.token.SecretManager$InvalidToken"
    NO_SUCH_PROTOCOL no_such_protocol "org.apache.hadoop.ipc.RpcNoSuchProtocolException"
    OBSERVER observer "org.apache.hadoop.ipc.ObserverRetryOnActiveException"
    RETRIABLE retriable "org.apache.hadoop.ipc.RetriableException"
    RPC_SERVER rpc_server "org.apache.hadoop.ipc.RpcServerException"
    STANDBY standby "org.apache.hadoop.ipc.StandbyException"
    VERSION_MISMATCH version_mismatch "org.apache.hadoop.ipc.RPC$VersionMismatch"

    HEALTH_CHECK_FAILED health_check_failed "org.apache.hadoop.ha.HealthCheckFailedException"
    SERVICE_FAILED service_failed "org.apache.hadoop.ha.ServiceFailedException"

    YARN yarn "org.apache.hadoop.yarn.exceptions.YarnException"
    YARN_RUNTIME yarn_runtime "org.apache.hadoop.yarn.exceptions.YarnRuntimeException"
    APPLICATION_NOT_FOUND application_not_found
        "org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException"
    ATTEMPT_NOT_FOUND attempt_not_found
        "org.apache.hadoop.yarn.exceptions.ApplicationAttemptNotFoundException"
    CONTAINER_NOT_FOUND container_not_found "org.apache.hadoop.yarn.exceptions.ContainerNotFoundException"
    FEATURE_NOT_ENABLED feature_not_enabled
        "org.apache.hadoop.yarn.exceptions.YARNFeatureNotEnabledException"
    INVALID_AUX_SERVICE invalid_aux_service "org.apache.hadoop.yarn.exceptions.InvalidAuxServiceException"
    INVALID_BLACKLIST_REQUEST invalid_blacklist_request
        "org.apache.hadoop.yarn.exceptions.InvalidResourceBlacklistRequestException"
    INVALID_CONTAINER invalid_container "org.apache.hadoop.yarn.exceptions.InvalidContainerException"
    INVALID_CONTAINER_RELEASE invalid_container_release
        "org.apache.hadoop.yarn.exceptions.InvalidContainerReleaseException"
    INVALID_LABEL_REQUEST invalid_label_request
        "org.apache.hadoop.yarn.exceptions.InvalidLabelResourceRequestException"
    INVALID_MASTER_REQUEST invalid_master_request
        "org.apache.hadoop.yarn.exceptions.InvalidApplicationMasterRequestException"
    INVALID_RESOURCE_REQUEST invalid_resource_request
        "org.apache.hadoop.yarn.exceptions.InvalidResourceRequestException"
    MASTER_NOT_REGISTERED master_not_registered
        "org.apache.hadoop.yarn.exceptions.ApplicationMasterNotRegisteredException"
    NODE_NOT_READY node_not_ready "org.apache.hadoop.yarn.exceptions.NMNotYetReadyException"
    RESOURCE_NOT_FOUND resource_not_found "org.apache.hadoop.yarn.exceptions.ResourceNotFoundException"
}
