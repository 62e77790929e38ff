//! The sandbox of one run, `prepare` or check in a run's tree.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    home::FreshFolders,
    refusals::{Need, Teller},
    services::{BROKER_SOCKET, Broker, DOOR_SOCKET, PROXY_PORT, Services},
    slot::Slot,
};
use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        git::{self, RunTree, Visit, Worktree},
        name::AgentName,
        network::{Host, Proxy, Upstream},
        process::{
            ChildEnv, Confinement,
            sandbox::{BROKER_VARIABLE, Mechanism, Network, Right, Sandbox},
        },
        secrets,
        store::{self, Untrusted},
        text::shell_word,
    },
    guard::sandbox::{
        InHome, Provisions,
        allowances::{Allowances, Private},
        refused_paths, refused_ports, tool_settings,
        toolchains::{CACHES, Toolchains},
        variables,
    },
    protocol::{
        config::project::ProjectSettings,
        workspace::{Project, scaffold::Manifest},
    },
};

/// Whose downloads a command shares. One agent cannot spoil another's, nor the merge's.
#[derive(Clone, Copy)]
pub enum Caches<'a> {
    OfAgent(&'a AgentName),
    OfMerges,
    /// Of the checks that a person starts in a run's tree.
    ByHand,
}

/// The command that a sandbox is for.
pub struct Occupant<'a> {
    pub project: &'a Project,
    pub settings: &'a ProjectSettings,
    pub task: Option<&'a str>,
    pub caches: Caches<'a>,
    /// As the owner's settings have it, or the name of a runtime's program.
    pub command: &'a str,
    /// What a runtime needs.
    pub client: Provisions,
    /// More folders that it reads.
    pub readable: Vec<PathBuf>,
    /// Only a run has one.
    pub broker: Option<Broker>,
    /// That of the tree's runs, or that of its hooks.
    pub git_dir: PathBuf,
}

/// All that only a command under a sandbox has.
struct Walls {
    services: Services,
    folders: FreshFolders,
    private: Private,
    teller: Arc<Teller>,
    /// Where the folders of its HOME lie that are kept for the task's next run.
    kept_home: PathBuf,
}

/// It must outlive the command.
pub struct Confined<'a> {
    pub confinement: Confinement,
    /// All that the command gets, but for those of its agent.
    pub variables: ChildEnv,
    walls: Option<Walls>,
    visit: Visit<'a>,
    slot: Slot,
}

/// A sandbox while it is being put together.
struct Builder<'a> {
    env: Env,
    tree: &'a RunTree,
    sandbox: Sandbox,
    allowances: Allowances,
    provisions: Provisions,
    walls: Walls,
}

fn private_folders(project: &Project, tree: &RunTree, env: &Env) -> Result<Private> {
    let users_home = env.var("HOME").map(|home| store::resolve(home.as_ref()));
    let checkout = Manifest::repo_of(project)?.and_then(|repo| Worktree::root_around(&repo).map(store::resolve));
    Ok(Private {
        users_home: users_home.filter(|home| home.parent().is_some() && home.is_dir()),
        oacp_home: store::resolve(&project.home.root),
        repository: checkout.into_iter().chain(Worktree::at(&tree.root).map(|tree| tree.common_dir)).collect(),
    })
}

impl<'a> Builder<'a> {
    fn new(occupant: &Occupant, tree: &'a RunTree, mechanism: &Mechanism, is_alone: bool) -> Result<Self> {
        let env = Env::capture(None);
        let private = private_folders(occupant.project, tree, &env)?;
        let allowances = Allowances::of(occupant.settings, &env);
        allowances.require_safe(&private)?;
        let folders = FreshFolders::make(tree, is_alone, mechanism.has_namespaces(), private.users_home.as_deref())?;
        let teller = Teller::new(occupant.project, occupant.settings, occupant.task);
        let kept_home = tree.folder.join("sessions").join(Self::owner_of_caches(occupant));
        let walls = Walls { services: Services::default(), folders, private, teller: Arc::new(teller), kept_home };
        let provisions = tool_settings::provisions(&env)?;
        Ok(Self { env, tree, sandbox: Sandbox::new(mechanism.clone()), allowances, provisions, walls })
    }

    /// Returns the paths of the owner's that it has shown.
    fn show_paths(&mut self, occupant: &Occupant) -> Result<Vec<PathBuf>> {
        let table = &mut self.sandbox.table;
        self.walls.private.hide_in(table);
        self.walls.folders.grant_in(table)?;
        self.allowances.grant_in(table);
        let shown = self.allowances.paths().filter(|path| path.exists()).map(PathBuf::from).collect();
        let mut toolchains = Toolchains { table, private: &self.walls.private, allowances: &self.allowances, shown };
        toolchains.show_all(&self.env);
        toolchains.show_named_in(occupant.command, &self.env);
        let shown = toolchains.shown;
        self.tree.grant(table, Right::Write);
        table.set(&occupant.git_dir, Right::Write);
        for folder in &occupant.readable {
            table.show(folder);
        }
        Ok(shown)
    }

    fn owner_of_caches(occupant: &Occupant) -> String {
        match occupant.caches {
            Caches::OfAgent(name) => format!("agents/{name}"),
            Caches::OfMerges => "merges".into(),
            Caches::ByHand => "by-hand".into(),
        }
    }

    fn add_sessions(&mut self) -> Result<()> {
        for name in &self.provisions.kept {
            let source = self.walls.kept_home.join(name);
            store::create_unsynced_dirs(&source)?;
            self.provisions.in_home.push(InHome { source, name: name.into(), right: Right::Write });
        }
        Ok(())
    }

    /// It comes last, so that no cache stands where anything else is to be shown.
    fn add_caches(&mut self, occupant: &Occupant) -> Result<()> {
        let caches = store::resolve(&occupant.project.caches_dir()).join(Self::owner_of_caches(occupant));
        store::create_unsynced_dirs(&caches)?;
        self.sandbox.table.set(&caches, Right::Write);
        for name in CACHES.split_whitespace() {
            // If a run has put something else there, its agent does without that cache.
            if Untrusted(&caches).make_folder(name).is_ok() {
                self.walls.folders.link_if_free(&caches.join(name), name.as_ref(), &self.sandbox.table)?;
            }
        }
        // No hard link can cross from the caches to the tree, and uv would warn of that each time.
        self.provisions.set("UV_LINK_MODE", "copy");
        self.provisions.set("XDG_CACHE_HOME", &caches.join(".cache").to_string_lossy());
        Ok(())
    }

    fn fill_home(&mut self, shown: &[PathBuf], search_path: &str) -> Result<()> {
        let folders = &self.walls.folders;
        // Codex runs each command in a login shell, whose `/etc/profile` sets another PATH.
        folders.write(".profile".as_ref(), &format!("export PATH={}\n", shell_word(search_path)))?;
        let git_settings = store::require(&self.tree.settings_file())?;
        folders.write(".gitconfig".as_ref(), &String::from_utf8_lossy(&git_settings.bytes))?;
        for (name, text) in &self.provisions.files {
            folders.write(name, text)?;
        }
        for entry in &self.provisions.in_home {
            folders.put_in_home(entry, &mut self.sandbox.table)?;
        }
        for path in shown {
            folders.link_like(path, &self.env.path("~"))?;
        }
        Ok(())
    }

    fn proxy(&self) -> Proxy {
        let mut hosts = self.provisions.hosts.clone();
        hosts.named.extend(self.allowances.hosts.iter().cloned());
        let teller = self.walls.teller.clone();
        let unneeded = self.provisions.unneeded_hosts.clone();
        let on_refusal = move |host: &Host| {
            let why_not = unneeded.contains(host).then_some("its runtime works without that");
            let name = if host.is_loopback() { format!("localhost:{}", host.port) } else { host.to_string() };
            teller.tell(Need::Host, &name, why_not);
        };
        Proxy { hosts, upstream: Upstream::of(&self.env), on_refusal: Box::new(on_refusal) }
    }

    /// Returns the variables that lead to it.
    fn connect_network(&mut self) -> Result<Vec<(String, String)>> {
        let proxy = self.proxy();
        let mut ports: Vec<u16> = proxy.hosts.on_loopback().map(|host| host.port).collect();
        ports.insert(0, PROXY_PORT);
        let Walls { services, folders, .. } = &mut self.walls;
        self.sandbox.network = Some(Network { door: folders.sockets.inside.join(DOOR_SOCKET), ports });
        match self.sandbox.mechanism {
            Mechanism::Bubblewrap { .. } => {
                services.serve_door(&folders.sockets.outside, proxy)?;
                Ok(variables::of_proxy(PROXY_PORT))
            }
            Mechanism::Seatbelt => {
                let port =
                    services.serve_on_our_loopback(proxy).map_err(|error| fail!("cannot start the proxy: {error}"))?;
                Ok(variables::of_proxy(port))
            }
            // It can only limit ports, which would cut a check off from its own servers. So it leaves the network open.
            Mechanism::Landlock { .. } => {
                let is_of_proxy = |name: &str| variables::PROXY_VARIABLES.contains(&&*name.to_uppercase());
                let owners = self.env.variables().filter(|(name, _)| is_of_proxy(name));
                Ok(owners.map(|(name, value)| (name.into(), value.into())).collect())
            }
        }
    }

    fn variables(&mut self, search_path: &str) -> Result<ChildEnv> {
        let mut variables = ChildEnv::empty();
        for (name, value) in self.connect_network()?.iter().chain(&self.provisions.variables) {
            if secrets::is_secret_name(name) {
                secrets::add(value);
            }
            variables.set(name, value);
        }
        for name in &self.allowances.variables {
            if let Some(value) = std::env::var_os(name) {
                variables.set(name, value);
            }
        }
        let folders = &self.walls.folders;
        variables.set("PATH", search_path);
        variables.set("HOME", &folders.home.inside);
        variables.set("TMPDIR", &folders.temporary.inside);
        Ok(variables)
    }

    fn build(mut self, mut occupant: Occupant, visit: Visit<'a>, slot: Slot) -> Result<Confined<'a>> {
        let shown = self.show_paths(&occupant)?;
        self.provisions.extend(variables::provisions(&self.env, &self.sandbox.table));
        self.provisions.extend(std::mem::take(&mut occupant.client));
        self.add_sessions()?;
        let search_path =
            variables::search_path(&self.walls.folders.sockets.inside.join("bin"), &self.env, &self.sandbox.table);
        self.fill_home(&shown, &search_path)?;
        self.add_caches(&occupant)?;
        let mut variables = self.variables(&search_path)?;
        if let Some(broker) = occupant.broker {
            let sockets = &self.walls.folders.sockets;
            self.walls.services.serve_broker(&sockets.outside, broker)?;
            variables.set(BROKER_VARIABLE, sockets.inside.join(BROKER_SOCKET));
        }
        let has_mounts = self.sandbox.mechanism.has_namespaces();
        visit.redirect(&occupant.git_dir, has_mounts.then_some(&mut self.sandbox.table))?;
        Ok(Confined {
            confinement: Confinement::Sandbox(Arc::new(self.sandbox)),
            variables,
            walls: Some(self.walls),
            visit,
            slot,
        })
    }
}

impl<'a> Confined<'a> {
    pub fn open(tree: &'a RunTree, occupant: Occupant) -> Result<Self> {
        let Occupant { project, settings, task, .. } = occupant;
        let slot = Slot::take(project, settings, Some(&tree.root))?;
        let visit = tree.visit()?;
        let mut confined = match tree.mechanism() {
            Some(mechanism) => {
                Builder::new(&occupant, tree, mechanism, visit.is_alone())?.build(occupant, visit, slot)?
            }
            None => {
                visit.redirect(&occupant.git_dir, None)?;
                let variables = git::env_outside_hooks();
                Self { confinement: Confinement::Unconfined, variables, walls: None, visit, slot }
            }
        };
        if settings.uses_forge() {
            confined.variables.remove_forge_tokens();
        }
        confined.variables.remove(secrets::FORGE_TOKEN);
        confined.slot.tell(project, task, &mut confined.variables)?;
        Ok(confined)
    }

    /// Its HOME, as that is seen outside. `None` where the sandbox is off.
    pub fn home(&self) -> Option<&Path> {
        self.walls.as_ref().map(|walls| walls.folders.home.outside.as_path())
    }

    pub fn kept_home(&self) -> Option<&Path> {
        self.walls.as_ref().map(|walls| walls.kept_home.as_path())
    }

    /// Tells of each path or local server that the command's output shows to have been kept from it.
    pub fn hear(&self, lines: &str) {
        let (Some(walls), Confinement::Sandbox(sandbox)) = (&self.walls, &self.confinement) else { return };
        for (path, right) in lines.lines().flat_map(|line| refused_paths::in_line(line, &sandbox.table)) {
            let why_not = walls.private.may_hold_credentials(&path).then_some("it may hold credentials");
            let need = if right == Right::Write { Need::Write } else { Need::Read };
            walls.teller.tell(need, &path.to_string_lossy(), why_not);
        }
        if sandbox.mechanism.has_namespaces() {
            for port in lines.lines().filter_map(refused_ports::in_line) {
                walls.teller.tell(Need::Host, &format!("localhost:{port}"), None);
            }
        }
    }

    /// Once the command has ended, this brings its commits out. Returns false if its sandbox never started.
    pub fn close(self) -> Result<bool> {
        let has_started = self.walls.is_none_or(|mut walls| walls.services.stop());
        self.visit.end()?;
        Ok(has_started)
    }
}
