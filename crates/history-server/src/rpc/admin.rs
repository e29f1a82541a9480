//! What operators ask, through `mapred hsadmin`.

use std::sync::Arc;

use hadoop_protos::ipc::GetGroupsForUserResponseProto;
use heddle_conf::{ConfError, Configuration};
use heddle_rpc::protocols::history_admin::*;
use heddle_rpc::protocols::refresh_user_mappings::*;
use heddle_rpc::protocols::user_mappings::GET_GROUPS_FOR_USER;
use heddle_rpc::{Caller, Method, RemoteException, Router, short_name};
use heddle_security::Auditor;
use protobuf::Message;
use tokio::task::spawn_blocking;

use crate::history::History;
use crate::log_retention::LogRetention;
use crate::settings;

/// Applies a part of the site files as they are now. It may block.
type Refresh = fn(&History, &Configuration) -> Result<(), ConfError>;

/// A router whose calls are for operators only.
struct Calls<'a>(Router, &'a Arc<History>);

impl Calls<'_> {
    fn on<Request: Message, Response: Message>(
        self,
        method: Method<Request, Response>,
        refresh: Refresh,
    ) -> Self {
        let call = move |history: Arc<History>, caller: Arc<Caller>, _| async move {
            let (user, method) = (&caller.user, method.name);
            let operators = history.operators.read().clone();
            let line = Auditor::HistoryServer.line(user, Some(caller.peer.ip()), method, "HSAdminServer");
            if !operators.admits(&caller, &history.groups).await {
                line.refused(&operators.to_string());
                let refusal = format!("User {user} doesn't have permission to call '{method}'");
                return Err(RemoteException::access_control(refusal));
            }
            let refreshed = spawn_blocking(move || refresh(&history, &history.conf.reload()?)).await;
            let refreshed = refreshed.map_err(RemoteException::yarn_runtime)?;
            match &refreshed {
                Ok(()) => line.succeeded(),
                Err(error) => line.failed(error, Some(&operators.to_string())),
            }
            refreshed.map(|()| Response::new()).map_err(RemoteException::io)
        };
        Self(self.0.route_with(method, self.1, call), self.1)
    }
}

pub fn router(history: &Arc<History>) -> Router {
    let open = Router::new(history.gate.users(history.proxy_users.clone())).route_with(
        GET_GROUPS_FOR_USER,
        history,
        |history, _, request| async move {
            let groups = history.groups.of(short_name(request.user())).await.to_vec();
            Ok(GetGroupsForUserResponseProto { groups, ..Default::default() })
        },
    );
    Calls(open, history)
        .on(REFRESH_USER_TO_GROUPS_MAPPINGS, |history, _| {
            history.groups.refresh();
            Ok(())
        })
        .on(REFRESH_SUPER_USER_GROUPS_CONFIGURATION, |history, conf| history.proxy_users.refresh(conf))
        .on(REFRESH_ADMIN_ACLS, |history, conf| {
            *history.operators.write() = settings::operators(conf)?;
            Ok(())
        })
        .on(REFRESH_LOADED_JOB_CACHE, |history, conf| {
            settings::room(conf).map(|room| history.loaded.reset(room))
        })
        .on(REFRESH_JOB_RETENTION_SETTINGS, |history, conf| {
            history.archive.retention.send_replace(settings::retention(conf)?);
            Ok(())
        })
        .on(REFRESH_LOG_RETENTION_SETTINGS, |history, conf| {
            history.log_retention.send_replace(LogRetention::from_conf(conf)?);
            Ok(())
        })
        .0
}
