//! The keys with which the node checks tokens. They come from the ResourceManager.

use std::collections::{BTreeMap, HashSet};

use hadoop_protos::security::TokenProto;
use hadoop_protos::yarn::{ContainerTokenIdentifierProto, MasterKeyProto};
use heddle_records::{ApplicationId, AttemptId, NodeId};
use heddle_rpc::{RemoteException, TokenOwner};
use heddle_security::{ContainerToken, KeyMaker, KeyRing, MasterKey, NodeToken};

use crate::recovery::Store;
use crate::recovery::records::{self, from_protobuf, protobuf};
use crate::state::Node;

/// Prefixes in the recovery store, each of `MasterKeyProto`s.
pub const CONTAINER_KEY: &str = "key/container/";
pub const NODE_KEY: &str = "key/node/";
pub const ATTEMPT_KEY: &str = "key/attempt/";
pub const CURRENT: &str = "current";
pub const PREVIOUS: &str = "previous";

pub struct Keys {
    store: Store,
    here: NodeId,
    maker: KeyMaker,
    container: Option<KeyRing>,
    node: Option<KeyRing>,
    /// The node key under which each attempt last started a container. It stays good for that attempt, so
    /// that a master can still stop its containers after any number of rolls.
    last_used: BTreeMap<AttemptId, MasterKey>,
}

impl Keys {
    pub fn new(here: NodeId, maker: KeyMaker) -> Self {
        Self { store: Store::default(), here, maker, container: None, node: None, last_used: BTreeMap::new() }
    }

    /// Takes up the keys in `store`, and puts each later change there for the next update to commit.
    pub fn restore(&mut self, store: &Store, applications: &HashSet<ApplicationId>) {
        for age in [PREVIOUS, CURRENT] {
            let read = |ring| store.get(&records::key(ring, age)).as_ref().and_then(from_protobuf);
            self.install(read(CONTAINER_KEY).as_ref(), read(NODE_KEY).as_ref());
        }
        for (attempt, key) in records::load::<AttemptId, _>(store, ATTEMPT_KEY, from_protobuf) {
            if applications.contains(&attempt.application) {
                self.last_used.insert(attempt, self.maker.import(&key));
            } else {
                store.remove(&records::key(ATTEMPT_KEY, attempt));
            }
        }
        self.store = store.clone();
    }

    pub fn install(&mut self, container_key: Option<&MasterKeyProto>, node_key: Option<&MasterKeyProto>) {
        let rings =
            [(CONTAINER_KEY, &mut self.container, container_key), (NODE_KEY, &mut self.node, node_key)];
        for (prefix, ring, key) in rings {
            if let Some(key) = key.map(|key| self.maker.import(key)) {
                let ring = ring.get_or_insert_with(|| KeyRing::new(key.clone()));
                ring.install(key);
                let keys = [(CURRENT, Some(ring.current())), (PREVIOUS, ring.previous())];
                self.store.change(keys.map(|(age, key)| (records::key(prefix, age), key.and_then(saved))));
            }
        }
    }

    /// The container key and the node key, for a heartbeat.
    pub fn current(&self) -> (Option<MasterKeyProto>, Option<MasterKeyProto>) {
        let current = |ring: &Option<KeyRing>| ring.as_ref().map(|ring| ring.current().into());
        (current(&self.container), current(&self.node))
    }

    pub fn node_token_owner(&self, identifier: &[u8]) -> Result<TokenOwner, RemoteException> {
        let last_used = |attempt| self.last_used.get(&attempt).cloned();
        Ok(NodeToken::owner(identifier, &self.here, installed(&self.node)?, last_used)?)
    }

    pub fn verify_container_token(
        &self,
        token: &TokenProto,
    ) -> Result<ContainerTokenIdentifierProto, RemoteException> {
        Ok(ContainerToken::verify(token, &self.here, installed(&self.container)?)?)
    }

    /// Lets `token` start or resize a container, and keeps its key until the application ends here.
    pub fn use_for(
        &mut self,
        token: &NodeToken,
        node: &mut Node,
        change: impl FnOnce(&mut Node) -> Result<(), RemoteException>,
    ) -> Result<(), RemoteException> {
        self.keep(token)?;
        let outcome = change(node);
        // An application that never came has no end that would drop the key.
        if outcome.is_err() && !node.has_application(token.attempt.application) {
            self.forget(token.attempt.application);
        }
        outcome
    }

    fn keep(&mut self, token: &NodeToken) -> Result<(), RemoteException> {
        if self.last_used.get(&token.attempt).is_none_or(|key| key.id() != token.key_id) {
            let key = installed(&self.node)?.find(token.key_id).ok_or_else(|| {
                RemoteException::invalid_token(
                    "Older NMToken should not be used while starting the container.",
                )
            })?;
            self.store.change([(records::key(ATTEMPT_KEY, token.attempt), saved(key))]);
            self.last_used.insert(token.attempt, key.clone());
        }
        Ok(())
    }

    pub fn forget(&mut self, application: ApplicationId) {
        let attempts = application.attempt(i32::MIN)..=application.attempt(i32::MAX);
        for (attempt, _) in self.last_used.extract_if(attempts, |_, _| true) {
            self.store.remove(&records::key(ATTEMPT_KEY, attempt));
        }
    }
}

fn saved(key: &MasterKey) -> Option<bytes::Bytes> {
    protobuf(&MasterKeyProto::from(key))
}

fn installed(ring: &Option<KeyRing>) -> Result<&KeyRing, RemoteException> {
    ring.as_ref().ok_or_else(|| {
        RemoteException::node_not_ready("This NodeManager has not yet registered with the ResourceManager")
    })
}
