//! Writing a file: its bytes, cut into packets and blocks.

use std::mem;
use std::sync::{Arc, Weak};

use hadoop_protos::hdfs::*;
use parking_lot::{Mutex, MutexGuard};
use tokio_util::task::AbortOnDropHandle;

use super::Route;
use super::lease::{KEEP_ALIVE, Lease, Wishes, renew_forever};
use super::namenode::{APPEND, COMPLETE, FSYNC};
use super::names::new_holder;
use super::pipeline::Pipeline;
use crate::writer::{Durability, Sink};
use crate::{FsError, local};

/// Eight times Hadoop's, for fewer system calls and acknowledgements.
const PACKET_SIZE: usize = 512 << 10;
const APPEND_FLAG: u32 = 4;

struct OpenFile {
    lease: Lease,
    pipeline: Option<Pipeline>,
    finished_block: Option<ExtendedBlockProto>,
    /// The bytes of the open block's last chunk, if it is not full. They are sent again with those that follow.
    partial_chunk: Vec<u8>,
    /// Why a heartbeat could not mend the pipeline. The writer's next call fails with it.
    failure: Option<FsError>,
}

struct BlockSink {
    file: Arc<Mutex<OpenFile>>,
    _keep_alive: AbortOnDropHandle<()>,
}

pub enum Created {
    Direct(Box<dyn Sink>),
    /// Only the library can write this file. It is there now, and empty.
    Placeholder,
    /// Nothing was created.
    Encrypted,
}

impl Route {
    pub async fn create(self, wishes: Wishes) -> Result<Created, FsError> {
        let holder = new_holder();
        // The first connection to a DataNode needs the defaults, so they are fetched meanwhile.
        let (_, status) = futures::try_join!(self.server_defaults(), self.create_as(&holder, wishes))?;
        let Some(status) = status else { return Ok(Created::Encrypted) };
        let lease = Lease::new(self, holder, &status);
        if status.ecPolicy.is_some() {
            lease.route.call(COMPLETE, &lease.completion(None)).await?;
            return Ok(Created::Placeholder);
        }
        Ok(Created::Direct(BlockSink::start(lease, None, status.namespace)))
    }

    pub(crate) async fn append(self) -> Result<Box<dyn Sink>, FsError> {
        let (holder, location) = (new_holder(), self.location.clone());
        let request = AppendRequestProto {
            src: self.path(),
            clientName: Some(holder.clone()),
            flag: Some(APPEND_FLAG),
            ..Default::default()
        };
        let AppendResponseProto { block, stat, .. } = self.call(APPEND, &request).await?;
        let mut lease = Lease::new(self, holder, &stat);
        // The NameNode names the last block only if there is room in it.
        let (pipeline, lease) = local::run(&location, move |_| {
            Ok((block.into_option().map(|block| Pipeline::resume(&mut lease, block)).transpose()?, lease))
        })
        .await?;
        Ok(BlockSink::start(lease, pipeline, stat.namespace.clone()))
    }
}

async fn keep_alive(route: Route, renewal: RenewLeaseRequestProto, file: Weak<Mutex<OpenFile>>) {
    let period = route.options().socket_timeout.map_or(KEEP_ALIVE, |timeout| KEEP_ALIVE.min(timeout / 3));
    let heartbeats = async {
        loop {
            tokio::time::sleep(period).await;
            let file = file.clone();
            _ = tokio::task::spawn_blocking(move || file.upgrade().map(|file| file.lock().heartbeat())).await;
        }
    };
    tokio::join!(renew_forever(&route, renewal), heartbeats);
}

impl OpenFile {
    fn heartbeat(&mut self) {
        if let Some(pipeline) = &mut self.pipeline
            && let Err(failure) = pipeline.heartbeat(&mut self.lease)
        {
            (self.pipeline, self.failure) = (None, Some(failure));
        }
    }

    fn end_block(&mut self) -> Result<(), FsError> {
        if let Some(pipeline) = self.pipeline.take() {
            self.finished_block = Some(pipeline.close(&mut self.lease)?);
            self.partial_chunk.clear();
        }
        Ok(())
    }

    fn room_in_block(&self) -> u64 {
        self.lease.block_size.saturating_sub(self.pipeline.as_ref().map_or(0, Pipeline::length))
    }

    /// The bytes of the last chunk that we cannot send again, since an earlier writer sent its start.
    fn inherited(&self) -> usize {
        let chunk_size = self.lease.route.options().sums.chunk_size as u64;
        (self.pipeline.as_ref().map_or(0, Pipeline::length) % chunk_size) as usize - self.partial_chunk.len()
    }
}

impl BlockSink {
    fn start(lease: Lease, pipeline: Option<Pipeline>, namespace: Option<String>) -> Box<dyn Sink> {
        let renewal = RenewLeaseRequestProto {
            clientName: Some(lease.holder.clone()),
            namespaces: Vec::from_iter(namespace),
            ..Default::default()
        };
        let route = lease.route.clone();
        let file =
            OpenFile { lease, pipeline, finished_block: None, partial_chunk: Vec::new(), failure: None };
        let file = Arc::new(Mutex::new(file));
        let task = tokio::spawn(keep_alive(route, renewal, Arc::downgrade(&file)));
        Box::new(Self { file, _keep_alive: AbortOnDropHandle::new(task) })
    }

    /// A [`Writer`](crate::Writer) makes no call after one that fails.
    fn intact_file(&self) -> Result<MutexGuard<'_, OpenFile>, FsError> {
        let mut file = self.file.lock();
        file.failure.take().map_or(Ok(file), Err)
    }
}

impl Sink for BlockSink {
    /// Ends at the end of a chunk or of a block. A full block stays open, in case it is to be synced.
    fn batch_size(&self) -> usize {
        let file = self.file.lock();
        let chunk_size = file.lease.route.options().sums.chunk_size;
        let room = Some(file.room_in_block()).filter(|&room| room > 0).unwrap_or(file.lease.block_size);
        let packet = match file.inherited() {
            0 => PACKET_SIZE.next_multiple_of(chunk_size) - file.partial_chunk.len(),
            // A packet that starts within a chunk must not go beyond it.
            inherited => chunk_size - inherited,
        };
        room.min(packet as u64) as usize
    }

    fn send(&mut self, batch: &mut Vec<u8>) -> Result<(), FsError> {
        let file = &mut *self.intact_file()?;
        if file.room_in_block() == 0 {
            file.end_block()?;
        }
        let starts_a_chunk = file.inherited() == 0;
        let pipeline = match &mut file.pipeline {
            Some(pipeline) => pipeline,
            none => none.insert(file.lease.start_block(file.finished_block.as_ref())?),
        };
        let mut data = mem::replace(batch, mem::take(&mut pipeline.spare));
        batch.clear();
        let offset = pipeline.length() - file.partial_chunk.len() as u64;
        data.splice(..0, file.partial_chunk.drain(..));
        let whole_chunks = data.len() - data.len() % file.lease.route.options().sums.chunk_size;
        if starts_a_chunk {
            file.partial_chunk.extend_from_slice(&data[whole_chunks..]);
        }
        pipeline.send(&mut file.lease, offset, data)
    }

    fn flush(&mut self, durability: Durability) -> Result<(), FsError> {
        let OpenFile { lease, pipeline: Some(pipeline), .. } = &mut *self.intact_file()? else {
            return Ok(());
        };
        let is_first = !mem::replace(&mut pipeline.is_flushed, true);
        match durability {
            Durability::Visible => pipeline.flush(lease)?,
            Durability::OnDisk => pipeline.sync(lease)?,
        }
        if is_first {
            // So that the block is in the NameNode's log.
            let request = FsyncRequestProto {
                src: Some(lease.route.location.path().into()),
                client: Some(lease.holder.clone()),
                fileId: Some(lease.file_id),
                ..Default::default()
            };
            lease.route.block_on(lease.route.call(FSYNC, &request))?;
        }
        Ok(())
    }

    fn close(self: Box<Self>) -> Result<(), FsError> {
        let mut file = self.intact_file()?;
        file.end_block()?;
        let last = file.finished_block.take();
        file.lease.complete(last)
    }
}
