//! Writing and signing a task ahead of its delivery.

use serde_json::json;

use super::batch::Written;
use crate::{
    base::{
        env::Env,
        error::{Error, Result, fail},
        name::AgentName,
        store::Counter,
        text,
        time::Time,
        yaml,
    },
    fleet::lifecycle::Planned,
    guard::autonomy::{
        admit::{self, Request},
        audit::record::Verdict,
        reason::Reason,
    },
    protocol::{
        config::project::ProjectSettings,
        mailbox::{MessageFile, send},
        message::{self, Draft, Identifiers, Priority},
        profile::Profile,
        settings::DEFAULT_PROFILE,
        signing::{
            PrivateKey,
            jws::{self, PolicyKind, Purpose},
            trailer,
        },
        trust::policy::PolicyFile,
        workspace::{Agent, Project},
    },
};

/// An agent, or a pool of which any one may take the task.
#[derive(Clone)]
pub struct Addressee {
    pub agents: Vec<AgentName>,
    pub pool: Option<String>,
}

impl Addressee {
    /// A name with other capitals serves, if it can mean only one.
    pub fn named(name: &str, project: &Project, settings: &ProjectSettings) -> Result<Self> {
        if name.trim().is_empty() {
            return Err(fail!("it has no to").hint("name an agent or a pool in the plan, or pass --to"));
        }
        Self::named_exactly(name, project, settings).or_else(|error| {
            let mut names = settings.pool_names();
            names.extend(project.agents()?.iter().map(|agent| agent.name.to_string()));
            names.retain(|other| other.eq_ignore_ascii_case(name.trim()));
            match &names[..] {
                [only] => Self::named_exactly(only, project, settings),
                _ => Err(error),
            }
        })
    }

    fn named_exactly(name: &str, project: &Project, settings: &ProjectSettings) -> Result<Self> {
        let existing = |name: AgentName| project.agent(name).existing().map(|agent| agent.name);
        let with_pools = |error: Error| match text::nearest(name, settings.pool_names().iter().map(String::as_str)) {
            Some(pool) => error.hint(format!("did you mean the pool '{pool}'?")),
            None => error,
        };
        Ok(match settings.pool(name.trim()).filter(|pool| !pool.is_empty()) {
            Some(pool) => Self {
                agents: pool.iter().cloned().map(existing).collect::<Result<_>>()?,
                pool: Some(name.trim().into()),
            },
            None => Self { agents: vec![existing(name.trim().parse()?).map_err(with_pools)?], pool: None },
        })
    }

    pub fn holder(&self) -> Option<AgentName> {
        self.agents.first().filter(|_| self.pool.is_none()).cloned()
    }
}

/// The body with its profile: the one typed, else its own, else the project's. What is typed may leave out the caps.
pub fn with_profile(body: &str, typed: Option<&str>, priority: Priority, settings: &ProjectSettings) -> Result<String> {
    let usual = Profile::from_settings(&settings.get(&DEFAULT_PROFILE), priority)?;
    match typed {
        None if Profile::find(body)?.is_some() => Ok(body.into()),
        None => usual.append_to(body),
        Some(typed) => {
            let caps = usual.scope()?;
            Profile::from_settings(
                &format!("minutes={},files={},{typed}", caps.estimated_minutes, caps.expected_files_touched),
                priority,
            )?
            .append_to(body)
        }
    }
}

pub struct Sender {
    pub agent: Agent,
    keys: Vec<PrivateKey>,
}

impl Sender {
    pub fn of(agent: Agent) -> Result<Self> {
        agent.require_here()?;
        Ok(Self { keys: send::keys_of(&agent, false)?, agent })
    }

    /// For a text that cannot be shown to be this sender's own.
    pub fn unsigned(self) -> Self {
        Self { keys: Vec::new(), ..self }
    }

    fn sign(&self, text: String) -> String {
        if self.keys.is_empty() { text } else { jws::sign(&text, &self.keys, Purpose::Message) }
    }

    /// The ids of `count` new conversations.
    pub fn conversations(&self, count: usize, now: Time) -> Result<impl Iterator<Item = String>> {
        let (counter, floor) = (Counter(self.agent.conversation_counter()), message::conversation_floor(now));
        let first = counter.take(floor, count as u64)?;
        Ok((first..).map(|number| message::conversation_id(&self.agent.name, number)))
    }

    pub fn write(
        &self,
        mut draft: Draft,
        identifiers: &Identifiers,
        to: Addressee,
        after: Vec<String>,
    ) -> Result<(Planned, Written)> {
        let mut texts = Written::new();
        for agent in &to.agents {
            draft.to = vec![agent.clone()];
            let text = draft.render(identifiers);
            if texts.is_empty() {
                send::validate(&text)?;
            }
            texts.insert(agent.clone(), self.sign(text));
        }
        let planned = Planned {
            id: identifiers.id.clone(),
            file: identifiers.file_name.clone(),
            from: draft.from.to_string(),
            subject: draft.subject,
            kind: draft.kind,
            priority: draft.priority,
            created_at_utc: identifiers.created,
            batch: None,
            holder: to.holder(),
            agents: to.agents,
            pool: to.pool,
            tier: None,
            job: None,
            files: Vec::new(),
            waiting_for: after.clone(),
            after,
            is_delivered: false,
            recall_from: None,
            earlier: Vec::new(),
        };
        Ok((planned, texts))
    }

    /// The same message, with other values in some of its fields.
    pub fn amend(&self, bytes: &[u8], fields: &[(&str, &str)], to: &Addressee) -> Result<Written> {
        let mut text = trailer::strip(text::decode(bytes)?).to_string();
        for (name, value) in fields {
            text = yaml::set(&text, &[name], json!(value))?;
        }
        send::validate(&text)?;
        self.readdress(text.as_bytes(), to)
    }

    /// The same message, for others.
    pub fn readdress(&self, bytes: &[u8], to: &Addressee) -> Result<Written> {
        let text = trailer::strip(text::decode(bytes)?);
        to.agents.iter().map(|agent| Ok((agent.clone(), self.sign(yaml::set(&text, &["to"], json!(agent))?)))).collect()
    }
}

/// Why the receiver's gate would pause a message, short of Gate 4. Nothing is recorded.
pub fn would_pause(mail: &MessageFile, env: &Env, now: Time) -> Result<Option<String>> {
    let config = &PolicyFile::of(&mail.owner, PolicyKind::Config).load();
    let (path, file, receiver) = (&mail.path, &mail.file, &mail.owner.name);
    let request = Request {
        path,
        file,
        config,
        receiver,
        agent: None,
        audit_dir: None,
        actuals: None,
        busy_with: &|_| Ok(None),
        is_for_take: true,
    };
    let decision = admit::judge(&request, mail.message.clone(), env, now)?.decision;
    let words = decision.matched_pattern.map(|pattern| format!(" ({pattern})")).unwrap_or_default();
    let reasons: Vec<_> = decision.reason_codes.iter().map(|reason: &Reason| reason.in_plain_words()).collect();
    Ok((decision.decision == Verdict::Paused).then(|| reasons.join("; ") + &words))
}
