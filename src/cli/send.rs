use std::{
    io::IsTerminal,
    path::{Path, PathBuf},
};

use super::{Context, Outcome, one_of, ui::say};
use crate::{
    autonomy::profile::{self, Profile},
    error::{Error, Result, fail},
    mailbox::{
        filter::Filter,
        find::FullMessage,
        send::{self, Options, Sent},
        wait,
    },
    message::{Draft, Kind, Priority},
    store,
    time::Span,
    word::Word,
};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  oacp send billing --from claude --to codex --type question \\\n    --subject 'Which port?' --body 'Is it 8080?'"
)]
pub struct Args {
    #[command(flatten)]
    project: super::LeadingProject,
    /// The sender [default: $OACP_AGENT, $AGENT_NAME, or the agent whose card names this runtime]
    #[arg(long, value_name = "AGENT")]
    from: Option<String>,
    /// The recipient, or up to ten separated by commas
    #[arg(long, value_name = "AGENTS")]
    to: String,
    /// What kind of message it is
    #[arg(long = "type", value_name = "TYPE", value_parser = one_of(Kind::ALL))]
    kind: Kind,
    /// One line of up to 200 characters
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    subject: String,
    #[command(flatten)]
    body: Body,
    /// Add a complete task_profile to the body, from settings such as minutes=20,files=3
    #[arg(long, value_name = "SETTINGS")]
    profile: Option<String>,
    /// P0 is the most urgent
    #[arg(long, default_value = "P2", value_parser = one_of(Priority::ALL))]
    priority: Priority,
    /// Answer this message, and join its conversation
    #[arg(long, value_name = "ID")]
    in_reply_to: Option<String>,
    /// Like --in-reply-to, but silent if the parent is not found
    #[arg(long, value_name = "ID")]
    parent_message_id: Option<String>,
    /// The conversation [default: the parent's, or a new one]
    #[arg(long, value_name = "ID")]
    conversation_id: Option<String>,
    /// The number of the pull request that this is about
    #[arg(long, value_name = "NUMBER")]
    related_pr: Option<String>,
    /// The packet that this is about
    #[arg(long, value_name = "ID")]
    related_packet: Option<String>,
    /// What the recipient needs to know from earlier work
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    context_keys: Option<String>,
    /// Read the context keys from a file
    #[arg(long, value_name = "FILE")]
    context_keys_file: Option<PathBuf>,
    /// How long the message stays actionable, such as 30m, 2h or 3d
    #[arg(long, value_name = "SPAN")]
    expires: Option<String>,
    /// A tag of your choice, such as review or incident
    #[arg(long, value_name = "TAG")]
    channel: Option<String>,
    /// auto_proceed; only advice, since the receiver's policy decides
    #[arg(long, value_name = "HINT")]
    autonomy_hint: Option<String>,
    /// Add this to the file's name
    #[arg(long, value_name = "LABEL")]
    suffix: Option<String>,
    /// Sign the message, even if signing.sign_messages is off
    #[arg(long)]
    sign: bool,
    /// Add a recipient that the project does not have
    #[arg(long)]
    create: bool,
    /// Make a retry safe: a repeat finishes this send and returns the same id
    #[arg(long, value_name = "KEY", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    idempotency_key: Option<String>,
    /// Print the message and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Then wait for the reply, and print it; exits 4 if none comes in time
    #[arg(long, value_name = "SPAN", num_args = 0..=1, default_missing_value = "10m", conflicts_with = "dry_run")]
    wait: Option<Span>,
    /// How long --wait waits [default: 10m]
    #[arg(long, value_name = "SPAN", requires = "wait")]
    timeout: Option<Span>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print nothing on success
    #[arg(long)]
    quiet: bool,
}

#[derive(clap::Args)]
pub struct Body {
    /// Up to 20,000 characters; - reads standard input
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<String>,
    /// Read the body from a file, in place of --body; - is standard input
    #[arg(long, value_name = "FILE")]
    body_file: Option<PathBuf>,
}

#[derive(serde::Serialize)]
struct Exchange<'a> {
    #[serde(flatten)]
    sent: &'a Sent,
    reply: Option<&'a FullMessage>,
}

impl Body {
    /// The body, if either flag gives one.
    pub fn given(&self) -> Result<Option<String>> {
        match (&self.body_file, self.body.as_deref()) {
            (Some(file), _) => store::read_input(file).map(Some).map_err(Error::usage),
            (None, Some("-")) => store::read_input(Path::new("-")).map(Some).map_err(Error::usage),
            (None, text) => Ok(text.map(Into::into)),
        }
    }

    /// The body, taken from a pipe if neither flag gives one.
    pub fn required(&self) -> Result<String> {
        let none = || fail!("the message has no body").hint("pass --body or --body-file, or pipe the text in").usage();
        match self.given()? {
            Some(body) => Ok(body),
            None if std::io::stdin().is_terminal() => Err(none()),
            None => store::read_input(Path::new("-")).map_err(Error::usage),
        }
    }
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        cx.ui.fail_as_json(self.json);
        let (json, quiet) = (self.json, self.quiet);
        let (project, timeout) = (self.project.named().map(String::from), self.timeout.or(self.wait));
        let sent = self.send(cx)?;
        let Some(timeout) = timeout else {
            print(cx, &sent, json, quiet);
            return Ok(0);
        };
        print(cx, &sent, false, quiet || json);
        cx.ui.flush()?;
        let filter = Filter { reply_to: Some(sent.message_id.clone()), ..Filter::default() };
        let reply = wait::wait(&cx.env.project(project.as_deref())?.agent(sent.from.clone()), &filter, timeout);
        let reply = reply.map(|mail| mail.in_full());
        if json {
            cx.ui.json(&Exchange { sent: &sent, reply: reply.as_ref().ok() });
        } else if let Ok(reply) = &reply {
            super::mail::print(cx, reply);
        }
        Ok(reply.map(|_| 0)?)
    }

    fn send(self, cx: &Context) -> Result<Sent> {
        let project = cx.env.project(self.project.named())?;
        let filled = |text: Option<String>| text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        let from_file =
            self.context_keys_file.map(|file| store::read_input(&file).map_err(Error::usage)).transpose()?;
        let in_reply_to = filled(self.in_reply_to);
        let options = Options {
            sign: self.sign,
            create: self.create,
            dry_run: self.dry_run,
            idempotency_key: self.idempotency_key,
            first_wins: false,
            expects_parent: in_reply_to.is_some(),
        };
        let profile = self
            .profile
            .map(|settings| Profile::from_settings(&settings, self.priority))
            .transpose()
            .map_err(Error::usage)?;
        let mut body = self.body.required()?;
        if let Some(profile) = profile {
            body = profile.append_to(&body).map_err(Error::usage)?;
        }
        let caution = profile::fault_in(&body).map(|fault| fault.replace(['{', '}'], ""));
        let draft = Draft {
            from: cx.env.agent_name(self.from.as_deref(), Some(&project))?,
            to: self
                .to
                .split(',')
                .map(str::trim)
                .filter(|name| !name.is_empty())
                .map(str::parse)
                .collect::<Result<_>>()?,
            kind: self.kind,
            priority: self.priority,
            subject: self.subject,
            body,
            expires: filled(self.expires).map(|span| span.parse()).transpose()?,
            channel: filled(self.channel),
            autonomy_hint: filled(self.autonomy_hint),
            related_packet: filled(self.related_packet),
            related_pr: filled(self.related_pr),
            conversation_id: filled(self.conversation_id),
            parent_message_id: in_reply_to.or(filled(self.parent_message_id)),
            context_keys: from_file.map(|text| text.trim_end_matches('\n').to_owned()).or(self.context_keys),
            suffix: filled(self.suffix).map(|suffix| suffix.parse()).transpose()?,
        };
        let mut sent = send::send(&project, draft, &options, crate::time::Time::now())?;
        sent.warnings.extend(caution);
        Ok(sent)
    }
}

pub fn print(cx: &mut Context, sent: &Sent, json: bool, quiet: bool) {
    sent.warnings.iter().for_each(|warning| cx.ui.warn(warning));
    if json {
        cx.ui.json(sent);
    } else if let Some(yaml) = &sent.yaml {
        cx.ui.raw(yaml);
    } else if !quiet {
        say!(cx, "OK: {}", sent.message_id);
        sent.inbox_path.iter().chain(&sent.inbox_paths).for_each(|path| say!(cx, "  inbox:  {}", path.display()));
        sent.outbox_path.iter().for_each(|path| say!(cx, "  outbox: {}", path.display()));
    }
}
