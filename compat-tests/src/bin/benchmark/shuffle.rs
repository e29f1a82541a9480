//! What a NodeManager spends on serving map outputs.

use std::fs::File;
use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use compat_tests::usage::cpu_seconds;
use compat_tests::{Cluster, Daemon, Hadoop, Kind, PATIENCE};
use hadoop_protos::yarn::*;
use heddle_conf::HostPort;
use heddle_records::{ApplicationId, field};
use heddle_security::KeyMaker;
use heddle_shuffle::{FetchOptions, MAX_MAPS_PER_FETCH, SERVICE_NAME, ShuffleClient};
use rustix::fs::sendfile;
use rustix::net::sockopt::set_tcp_congestion;
use rustix::time::{ClockId, clock_gettime};

use crate::table::Table;

const RELEASE: &str = "3.5.0";
/// A token whose password is `secret`.
const SERVICE_DATA: &[u8] = b"\x02id\x06secret\x0dmapreduce.job\x00";
/// Heddle copies segments up to this size, which costs less than a `sendfile` for each.
const MAX_COPIED: usize = 32 << 10;
const BUFFER_SIZE: usize = 256 << 10;
const CONNECTIONS: usize = 4;
/// Times as long as a measurement, for stock's compiler.
const WARM_UP: u32 = 4;

struct Shape {
    name: &'static str,
    segment: usize,
    maps: usize,
    reducers: usize,
}

const SHAPES: [Shape; 3] = [
    Shape { name: "4 KiB", segment: 4 << 10, maps: 200, reducers: 100 },
    Shape { name: "64 KiB", segment: 64 << 10, maps: 100, reducers: 20 },
    Shape { name: "8 MiB", segment: 8 << 20, maps: 8, reducers: CONNECTIONS },
];

pub fn measure(kind: Kind, period: Duration, table: &mut Table) {
    let cluster = (Cluster::builder().hadoop(Hadoop::install(RELEASE).unwrap()).untuned())
        .resource_manager(Kind::Heddle)
        .node(kind)
        // Without libhadoop stock never drops a file from memory, so only Heddle would read the disk.
        .set("mapreduce.shuffle.manage.os.cache", false)
        .start();
    let node = &cluster.nodes()[0];
    for shape in &SHAPES {
        let application = start_application(&cluster);
        let content = Content::new(shape, application);
        let folder = node.dir().join(format!("local/usercache/probe/appcache/{application}/output"));
        content.write(&folder);
        content.fetch(node, application, if kind == Kind::Stock { period * WARM_UP } else { period / 4 });
        let (before, began) = (cpu_seconds(node.pid()), Instant::now());
        let gibibytes = content.fetch(node, application, period) as f64 / f64::from(1 << 30);
        let title = format!("Shuffle of {} segments (ms per GiB)", shape.name);
        table.add(&title, kind, 1000.0 * began.elapsed().as_secs_f64() / gibibytes);
        let title = format!("Shuffle of {} segments (the node's CPU ms per GiB)", shape.name);
        table.add(&title, kind, 1000.0 * (cpu_seconds(node.pid()) - before) / gibibytes);
        if shape.segment > MAX_COPIED {
            table.add_beside(
                &title,
                "Floor",
                floor(&folder.join(&content.maps[0]).join("file.out"), shape, period / 4),
            );
        }
    }
}

/// CPU milliseconds per GiB of threads that do nothing but `sendfile` segments of one file: the kernel's share.
fn floor(file: &Path, shape: &Shape, period: Duration) -> f64 {
    let (listener, file) = (TcpListener::bind("127.0.0.1:0").unwrap(), File::open(file).unwrap());
    set_tcp_congestion(&listener, "reno").unwrap();
    let (began, segment) = (Instant::now(), shape.segment as u64);
    let send = || {
        let socket = listener.accept().unwrap().0;
        socket.set_nodelay(true).unwrap();
        let mut sent = 0;
        for reducer in (0..shape.reducers as u64).cycle().take_while(|_| began.elapsed() < period) {
            sent += sendfile(&socket, &file, Some(&mut (reducer * segment)), shape.segment).unwrap();
        }
        (Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap(), sent)
    };
    let receive = || {
        let (mut socket, mut buffer) =
            (TcpStream::connect(listener.local_addr().unwrap()).unwrap(), vec![0; BUFFER_SIZE]);
        while socket.read(&mut buffer).unwrap() > 0 {}
    };
    let (times, bytes): (Vec<_>, Vec<_>) = thread::scope(|scope| {
        let pairs: Vec<_> = (0..CONNECTIONS).map(|_| (scope.spawn(send), scope.spawn(receive))).collect();
        pairs.into_iter().map(|(sender, _)| sender.join().unwrap()).unzip()
    });
    1000.0 * times.iter().sum::<Duration>().as_secs_f64() * f64::from(1 << 30)
        / bytes.iter().sum::<usize>() as f64
}

/// Its master only brings the shuffle its secret.
fn start_application(cluster: &Cluster) -> ApplicationId {
    let mark = tempfile::tempdir_in(cluster.dir()).unwrap().keep().join("started");
    let data = StringBytesMapProto {
        key: Some(SERVICE_NAME.into()),
        value: Some(SERVICE_DATA.into()),
        ..Default::default()
    };
    let submission = ApplicationSubmissionContextProto {
        queue: Some("default".into()),
        resource: field(ResourceProto { memory: Some(1024), virtual_cores: Some(1), ..Default::default() }),
        am_container_spec: field(ContainerLaunchContextProto {
            command: vec![format!("sh -c 'touch {}; exec sleep 3600'", mark.display())],
            service_data: vec![data],
            ..Default::default()
        }),
        ..Default::default()
    };
    let application = cluster.probe().submit(submission).unwrap();
    cluster.nodes()[0].wait_until("runs the master", || mark.exists());
    application
}

/// Each segment is another window on the same noise, so that any mix-up shows.
struct Content<'a> {
    shape: &'a Shape,
    noise: Vec<u8>,
    maps: Vec<String>,
}

impl<'a> Content<'a> {
    fn new(shape: &'a Shape, application: ApplicationId) -> Self {
        let words = 0..(shape.segment + shape.maps * shape.reducers).div_ceil(8) as u64;
        let noise = words.flat_map(|word| word.wrapping_mul(0x9E37_79B9_7F4A_7C15).to_be_bytes()).collect();
        let maps = (0..shape.maps)
            .map(|map| format!("{application}_m_{map:06}_0").replace("application", "attempt"))
            .collect();
        Self { shape, noise, maps }
    }

    fn segment(&self, map: usize, reducer: usize) -> &[u8] {
        &self.noise[map * self.shape.reducers + reducer..][..self.shape.segment]
    }

    fn write(&self, folder: &Path) {
        let (length, reducers) = (self.shape.segment as u64, self.shape.reducers);
        let entries = (0..reducers as u64).flat_map(|reducer| [reducer * length, length, length]);
        let mut index: Vec<u8> = entries.flat_map(u64::to_be_bytes).collect();
        index.extend(u64::from(crc32fast::hash(&index)).to_be_bytes());
        for (map, name) in self.maps.iter().enumerate() {
            let segments: Vec<_> = (0..reducers).map(|reducer| self.segment(map, reducer)).collect();
            fs::create_dir_all(folder.join(name)).unwrap();
            fs::write(folder.join(name).join("file.out"), segments.concat()).unwrap();
            fs::write(folder.join(name).join("file.out.index"), &index).unwrap();
        }
    }

    /// Plays one reducer after another on each connection, for `period`. Gives the number of bytes.
    fn fetch(&self, node: &Daemon, application: ApplicationId, period: Duration) -> usize {
        let address = HostPort::new("127.0.0.1", node.setting("mapreduce.shuffle.port").parse().unwrap());
        let (address, began) = (&address, Instant::now());
        let play = |first: usize| {
            let reducers = (first..self.shape.reducers).step_by(CONNECTIONS).cycle();
            let reducers = reducers.take_while(|_| began.elapsed() < period);
            reducers.map(|reducer| self.play_reducer(address, application, reducer)).sum::<usize>()
        };
        thread::scope(|scope| {
            let threads: Vec<_> = (0..CONNECTIONS).map(|first| scope.spawn(move || play(first))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).sum()
        })
    }

    fn play_reducer(&self, node: &HostPort, application: ApplicationId, reducer: usize) -> usize {
        let mut client = ShuffleClient::new(FetchOptions {
            job: application.to_string().replace("application", "job"),
            reduce: reducer as i32,
            secret: KeyMaker::default().wrap("secret".into()),
            connect_timeout: PATIENCE,
            read_timeout: PATIENCE,
            tls: None,
        });
        let (mut buffer, mut numbers) = (vec![0; self.shape.segment.min(BUFFER_SIZE)], 0..);
        for maps in self.maps.chunks(MAX_MAPS_PER_FETCH) {
            let mut reply = client.fetch(node, maps).unwrap();
            for (name, map) in maps.iter().zip(&mut numbers) {
                assert_eq!(reply.start(name).unwrap().length, self.shape.segment as u64);
                for expected in self.segment(map, reducer).chunks(buffer.len()) {
                    reply.read_exact(&mut buffer).unwrap();
                    assert!(buffer == expected, "reducer {reducer} got wrong bytes of {name}");
                }
            }
            reply.finish();
        }
        self.maps.len() * self.shape.segment
    }
}
