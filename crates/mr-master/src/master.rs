//! A master's life, from its container's start to its exit.

use std::path::Path;
use std::sync::{Arc, Mutex};

use hadoop_protos::yarn::{RegisterApplicationMasterResponseProto, SchedulerResourceTypes};
use heddle_conf::Configuration;
use heddle_conf::keys::{fs, job};
use heddle_history::MasterStarted;
use heddle_mr_job::{Cluster, Container, Job, MapInput, Node, Plan, Settings, Start};
use heddle_mr_protocol::{
    JobToken, LOCAL_SPLITS_FOLDER, SPLIT_INFO_FILE, SplitInfo, TaskKind, shuffle_secret, umbilical,
};
use heddle_records::Resource;
use heddle_rpc::Authentication;
use heddle_security::{Credentials, MASTER_TOKEN_KIND};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::info;

use crate::clients::{ClientService, logins, rest};
use crate::container::OwnContainer;
use crate::history::{self, Recorder, Recording};
use crate::launch::{self, Access, Launcher, PendingTemplate, Template};
use crate::listeners::Listeners;
use crate::racks::Racks;
use crate::scheduler::Scheduler;
use crate::setting::Setting;
use crate::shell::{Machine, Shell, Signals};
use crate::umbilical::TaskService;
use crate::{Engine, InProcess, MasterError, TaskCommand, Tasks, ending, recovery};

/// A registered master whose job has started.
struct Master {
    shell: Arc<Shell>,
    scheduler: Scheduler,
    racks: Racks,
    recording: Recording,
    clients: Arc<ClientService>,
}

/// What a master knows once it has registered and has taken over from its predecessor.
struct Briefing {
    welcome: RegisterApplicationMasterResponseProto,
    /// This one is the last.
    masters: Vec<MasterStarted>,
    start: Start,
    split_offsets: Vec<u64>,
    inputs: Vec<MapInput>,
}

/// Drives the job of the container that this process runs in, to its end. A job that fails is no error.
pub async fn run(conf: Configuration, tasks: Tasks) -> Result<(), MasterError> {
    let terminated = watch_for_termination()?;
    let container = OwnContainer::from_environment(conf.environment())?;
    let setting = Arc::new(Setting::new(conf, container, tasks.java_master.as_deref()).await?);
    info!("Heddle's master {} drives {}", setting.container.master_attempt(), setting.container.job());
    let serving = CancellationToken::new();
    let _stop_serving = serving.drop_guard_ref();
    let master = terminated.run_until_cancelled(Master::start(setting, tasks, &serving)).await;
    master.ok_or(MasterError::Terminated)??.drive(&terminated).await
}

impl Master {
    async fn start(
        setting: Arc<Setting>,
        tasks: Tasks,
        serving: &CancellationToken,
    ) -> Result<Self, MasterError> {
        let (conf, own) = (setting.conf(), &setting.container);
        let credentials = setting.identity.credentials().clone();
        let (mut settings, reducers) = (Settings::from_conf(conf)?, tasks.command.engine(TaskKind::Reduce));
        if reducers == Engine::Java {
            settings.expect_slow_reducers();
        }
        let may_recover = settings.may_recover(shuffle_secret(&credentials).is_some());
        let listeners = Listeners::bind(conf, &own.node.host, own.id.application()).await?;
        let token = credentials.token_of_kind(MASTER_TOKEN_KIND).ok_or(MasterError::NoToken)?;
        let mut scheduler = Scheduler::new(setting.clone(), token, &listeners)?;
        let access = Arc::new(task_access(&setting, &listeners, credentials));
        let template = prepare_launches(setting.clone(), tasks.command, access.clone());

        let mut racks = Racks::from_conf(conf)?;
        let Briefing { welcome, masters, start, split_offsets, inputs } =
            Briefing::gather(&setting, &mut scheduler, &mut racks, may_recover).await?;
        let can_run_tasks = tasks.in_process.is_some() || setting.helper.is_some();
        let own_container = can_run_tasks.then_some(as_task_container(own, &mut racks).await);
        let plan = plan(&setting, settings, inputs, &welcome, own_container)?;
        let (job, first_actions) = Job::start(plan, start, setting.clock.now());

        let (recorder, recording) = open_history(&setting, &masters, welcome.queue())?;
        let queue = welcome.queue().to_owned();
        let client_logins = logins::authentication(&setting, welcome.client_to_am_token_master_key)?;
        let launcher = Launcher::new(conf, template, welcome.application_ACLs)?;
        let shell =
            new_shell(setting, job, split_offsets.len(), launcher, access, tasks.in_process, recorder);
        let clients = Arc::new(ClientService::new(shell.clone(), masters, queue)?);
        let task_service = TaskService::new(shell.clone(), split_offsets, reducers)?;
        shell.step(|_, _| first_actions);
        serve(listeners, task_service, &clients, client_logins, serving);
        Ok(Self { shell, scheduler, racks, recording, clients })
    }

    async fn drive(self, terminated: &CancellationToken) -> Result<(), MasterError> {
        let Self { shell, mut scheduler, racks, recording, clients } = self;
        let outcome = tokio::select! {
            outcome = scheduler.serve(&shell, racks) => outcome,
            () = terminated.cancelled() => Err(MasterError::Terminated),
            never = shell.keep_time() => match never {},
            never = shell.watch_helper() => match never {},
        };
        if let Err(reason) = outcome
            && let Some(succession) = ending::give_way(&shell, &reason).await
        {
            ending::leave(&shell, recording, succession).await;
            return Err(reason);
        }
        ending::conclude(&shell, scheduler, recording, &clients.audience, terminated).await
    }
}

impl Briefing {
    async fn gather(
        setting: &Setting,
        scheduler: &mut Scheduler,
        racks: &mut Racks,
        may_recover: bool,
    ) -> Result<Self, MasterError> {
        let (welcome, input) = tokio::join!(scheduler.register(), read_input(setting, racks));
        let welcome = welcome?;
        let (mut masters, start) = recovery::take_over(setting, may_recover).await?;
        masters.push(history::this_master(setting));
        let (start, (split_offsets, inputs)) = match (start, input) {
            (Start::Run(_), Err(error)) => (Start::Fail(error), Default::default()),
            (start, input) => (start, input.unwrap_or_default()),
        };
        Ok(Self { welcome, masters, start, split_offsets, inputs })
    }
}

/// The master's container, as the place where an uber job's attempts run.
async fn as_task_container(own: &OwnContainer, racks: &mut Racks) -> Container {
    let node = Node { id: own.node.clone(), http_port: own.http_port, rack: racks.of(&own.node.host).await };
    Container { id: own.id, node, resource: Resource::ZERO }
}

fn open_history(
    setting: &Arc<Setting>,
    masters: &[MasterStarted],
    queue: &str,
) -> Result<(Recorder, Recording), MasterError> {
    let (recorder, recording) = Recorder::start(setting.clone());
    history::opening(setting, masters, queue)?.into_iter().for_each(|event| recorder.record(event));
    Ok((recorder, recording))
}

fn new_shell(
    setting: Arc<Setting>,
    job: Job,
    maps: usize,
    launcher: Launcher,
    access: Arc<Access>,
    in_process: Option<InProcess>,
    recorder: Recorder,
) -> Arc<Shell> {
    let machine = Mutex::new(Machine { job, maps, completions: 0, priority: 0 });
    Arc::new(Shell { setting, launcher, access, in_process, recorder, machine, signals: Signals::default() })
}

fn serve(
    listeners: Listeners,
    tasks: TaskService,
    clients: &Arc<ClientService>,
    client_logins: Authentication,
    serving: &CancellationToken,
) {
    let task_logins = tasks.shell.setting.gate.tokens(tasks.shell.access.token.clone());
    tokio::spawn(listeners.tasks.serve(umbilical::router(tasks.into(), task_logins), serving.clone()));
    tokio::spawn(listeners.clients.serve(clients.router(client_logins), serving.clone()));
    if let Some(web) = listeners.web {
        let (clients, serving) = (clients.clone(), serving.clone());
        tokio::spawn(async move { web.serve(rest::router(&clients), serving).await });
    }
}

fn watch_for_termination() -> std::io::Result<CancellationToken> {
    let (mut signals, terminated) = (signal(SignalKind::terminate())?, CancellationToken::new());
    let guard = terminated.clone().drop_guard();
    tokio::spawn(async move {
        signals.recv().await;
        drop(guard);
    });
    Ok(terminated)
}

fn task_access(setting: &Setting, listeners: &Listeners, mut credentials: Credentials) -> Access {
    let token = JobToken::generate(setting.container.job());
    credentials.tokens.retain(|_, token| token.kind != MASTER_TOKEN_KIND);
    token.add_to(&mut credentials);
    Access { umbilical: listeners.task_address, token, credentials }
}

fn prepare_launches(setting: Arc<Setting>, command: TaskCommand, access: Arc<Access>) -> PendingTemplate {
    launch::prepare(async move { Template::new(&setting.job, &setting.staging, &command, &access).await })
}

/// Each split's offset in `job.split`, and where its data lies. The node has fetched the file for this container.
async fn read_input(setting: &Setting, racks: &mut Racks) -> Result<(Vec<u64>, Vec<MapInput>), String> {
    let path = Path::new(LOCAL_SPLITS_FOLDER).join(SPLIT_INFO_FILE);
    let unreadable =
        |error: &dyn std::error::Error| format!("Cannot read {}: {error}", setting.staging.split_info());
    let length = path.metadata().map_err(|error| unreadable(&error))?.len();
    let limit = setting.conf().get(&job::SPLIT_INFO_MAX_BYTES).map_err(|error| error.to_string())?;
    if let Some(limit) = limit.filter(|&limit| limit > 0 && length > limit) {
        let (job, key) = (setting.container.job(), &job::SPLIT_INFO_MAX_BYTES);
        return Err(format!(
            "Split metadata size exceeded {limit}. Aborting job {job}\nUse fewer splits, or raise {key}."
        ));
    }
    let bytes = std::fs::read(&path).map_err(|error| unreadable(&error))?;
    let splits = SplitInfo::read_all(&bytes).map_err(|error| unreadable(&error))?;
    let inputs = racks.place(&splits, &setting.container.node.host).await;
    Ok((splits.iter().map(|split| split.offset).collect(), inputs))
}

fn plan(
    setting: &Setting,
    settings: Settings,
    inputs: Vec<MapInput>,
    welcome: &RegisterApplicationMasterResponseProto,
    own_container: Option<Container>,
) -> Result<Plan, MasterError> {
    let (conf, own) = (setting.conf(), &setting.container);
    let is_local = setting.staging.folder().scheme() == "file";
    Ok(Plan {
        id: own.job(),
        master_attempt: own.master_attempt().cast_unsigned(),
        submitted: own.submitted,
        settings,
        inputs,
        cluster: Cluster {
            maximum: (&*welcome.maximumCapability).into(),
            counts_vcores: welcome.scheduler_resource_types.contains(&SchedulerResourceTypes::CPU.into()),
        },
        own_container,
        block_size: if is_local { conf.get(&fs::LOCAL_BLOCK_SIZE)? } else { conf.get(&fs::BLOCK_SIZE)?.0 },
    })
}
