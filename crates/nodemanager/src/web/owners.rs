//! Whose each application's logs are. They outlast the application, and so does this record.

use std::collections::BTreeMap;
use std::sync::Arc;

use hadoop_protos::yarn::{ApplicationACLMapProto, ApplicationAccessTypeProto};
use heddle_logs::{Access, Header};
use heddle_records::ApplicationId;
use parking_lot::Mutex;

use super::files;
use crate::shell::Shell;

/// Its lock nests within the node's.
#[derive(Default)]
pub struct Owners(Mutex<BTreeMap<ApplicationId, Arc<Header>>>);

impl Owners {
    /// Call it in the update that admits the application. As in Hadoop, the first container's ACLs hold.
    pub fn add(&self, id: ApplicationId, user: &str, acls: &[ApplicationACLMapProto]) {
        self.0.lock().entry(id).or_insert_with(|| {
            let view =
                acls.iter().filter(|it| it.accessType() == ApplicationAccessTypeProto::APPACCESS_VIEW_APP);
            Arc::new(Header {
                owner: user.into(),
                acls: view.map(|it| (Access::View, it.acl().into())).collect(),
            })
        });
    }

    pub fn of(&self, id: ApplicationId) -> Option<Arc<Header>> {
        self.0.lock().get(&id).cloned()
    }
}

/// Forgets the ended applications whose logs have gone, and returns the other ended ones. Blocks.
pub fn sweep(shell: &Shell) -> Vec<(ApplicationId, Arc<Header>)> {
    let mut ended: Vec<_> = shell.owners.0.lock().clone().into_iter().collect();
    shell.update(|node, _| ended.retain(|(id, _)| !node.has_application(*id)));
    let (kept, gone): (Vec<_>, Vec<_>) = ended.into_iter().partition(|(id, _)| files::has_logs(shell, *id));
    shell.update(|node, _| {
        for (id, _) in gone.iter().filter(|(id, _)| !node.has_application(*id)) {
            shell.owners.0.lock().remove(id);
        }
    });
    kept
}
