//! Orders for risky work, which contradict a profile that denies it. A verb is an order where it opens a sentence, or
//! follows words of asking. The same word as a noun, a name or someone else's deed is only a mention.

use std::{collections::HashSet, ops::Range, sync::LazyLock};

use Class::{Destructive, FirmSensitive, FirmSideEffect};

use super::{
    hit::{Basis, Class, Declaration, Hit},
    prose,
    text::{Pattern, Text, is_word},
};
use crate::{
    autonomy::{policy::SideEffects, scope::Flag},
    shell::{args::among, outward},
};

struct Order {
    name: &'static str,
    class: Class,
    /// The flag whose declaration moves the pause to Gate 2.
    partner: Option<Flag>,
    verbs: &'static str,
    /// What must follow the verb in its clause.
    object: Pattern,
}

const fn order(
    name: &'static str,
    class: Class,
    partner: Option<Flag>,
    verbs: &'static str,
    object: &'static str,
) -> Order {
    Order { name, class, partner, verbs, object: Pattern::plain(object) }
}

/// Up to this many words, and then the rest.
macro_rules! within {
    ($count:literal, $($rest:expr),+) => { concat!(r"^(?:\s+\S+){0,", $count, r"}?\s+[`'\x22]?(?:", $($rest),+, r")\b") };
}
macro_rules! live {
    () => { r"(?:(?:the|our|all|both)\s+)?(?:\w+\s+)?(?:prod|production|staging|live|canary|customers|cluster|fleet|heroku|vercel|netlify|fly\.io|aws|gcp|azure|k8s|kubernetes)" };
}
macro_rules! registry {
    () => { r"(?:the\s+|our\s+)?(?:(?:test\s?)?pypi|npm(?:js)?|crates\.io|rubygems|nuget|maven\s+central|docker\s?hub|ghcr|ecr|gcr|(?:\w+\s+)?registry|(?:app|play|web)\s+store|testflight|marketplace|homebrew|s3|(?:\w+\s+)?bucket|cdn|artifactory|hugging\s?face)" };
}
macro_rules! secret {
    () => { r"(?:(?:api|access|secret|private|signing|ssh|deploy|encryption|aws|stripe|gpg|license|master|service[-\s]account)[-\s_]+(?:keys?|tokens?)|credentials?|secrets?|passwords?|certificates?|certs?)" };
}

macro_rules! library {
    () => { r"(?:requests|httpx|aiohttp|urllib3|flask|fastapi|django|sqlalchemy|pandas|polars|pydantic|attrs|click|typer|nose|pytest|psycopg\d?|asyncpg|moment(?:\.js)?|dayjs|date-fns|luxon|lodash|axios|got|jest|vitest|mocha|webpack|vite|esbuild|express|fastify|redux|zustand|jquery|react|vue|reqwest|ureq|hyper|chrono|jiff|tokio|async-std|structopt|clap|diesel|sqlx|logrus|zap|zerolog|gin|gorm|log4j2?|logback|gson|jackson|junit\d?)" };
}

const DESTROYS: Option<Flag> = Some(Flag::Destructive);
const DEPENDS: Option<Flag> = Some(Flag::Dependencies);
const SECRETS: Option<Flag> = Some(Flag::AuthOrSecrets);

#[rustfmt::skip]
static ORDERS: [Order; 33] = [
    order("deploy", FirmSideEffect, None, "deploy redeploy", r"^(?:\s*$|\s+(?:it|this|that|them|these|the|our|a|to|on|v?\d\S*|main|master|everything|now|today|asap|again|when|once|after|straight|right)\b|\s+\S+\s+to\b)"),
    order("deploy", FirmSideEffect, None, "ship release roll promote push put send move apply run take get turn enable flip switch launch point execute rerun",
        within!(7, r"(?:to|on|in|into|onto|against|for)\s+", live!(), r"(?:\s+(?:env\w*|servers?|db|database|cluster|site|now|today|tonight|and|then|when|once|after|with|so|by|please|first|as|at|too)\b|\s*$)")),
    order("deploy", FirmSideEffect, None, "ship roll go take put make push", r"^\s+(?:it\s*$|(?:\w+\s+){0,3}live\s*$|out\s+(?:the|v?\d|it|this|to)|(?:it|this)\s+out\b|back\s+(?:the\s+)?(?:\w+\s+)?(?:deploy\w*|release|prod\w*))"),
    order("change a live system", FirmSideEffect, None, "restart reboot scale stop shut resize drain failover rollback migrate patch upgrade ssh log provision spin bounce hotfix backfill restore",
        within!(4, r"(?:prod|production|staging|live)(?:\s+(?:\w+\s+)?(?:servers?|pods?|cluster|db|database|boxe?s?|hosts?|instances?|services?|workers?|api|nodes?|site|data)|\s*$|\s+(?:and|to))", r"|(?:ec2|rds|gke|eks)")),
    order("publish", FirmSideEffect, None, "publish republish unpublish yank", r"^(?:\s*$|\s+(?:it|this|them|to|on|v?\d\S*)\b|(?:\s+\S+){0,3}\s+(?:packages?|crates?|gems?|wheels?|releases?|versions?|images?|charts?|docs|documentation|site|post|article|extension|library|sdk|app|build|notes|v?\d+\.\d+)\b)"),
    order("publish", FirmSideEffect, None, "upload push release ship put submit send publish get sync", within!(7, r"(?:to|on|onto)\s+", registry!())),
    order("publish", FirmSideEffect, None, "cut release tag make create do", r"^\s+(?:(?:a|the)\s+(?:new\s+)?(?:github\s+|patch\s+|minor\s+|major\s+|v?[\d.]+\s+)?release(?:\s*$|\s+(?:and|for|from|on|of|now|today|with)\b)|(?:version\s+)?v?\d+\.\d+\S*(?:\s*$|\s+(?:and|to|now|today)\b)|and\s+(?:release|push)\b)"),
    order("push", FirmSideEffect, Some(Flag::Pr), "push update", r"^\s+(?:(?:it|them|the\s+(?:\w+\s+)?(?:tags?|branch|commits?|fix|changes?))(?:\s*$|\s+(?:up|upstream|to\s+(?:origin|github|the\s+remote)))|origin\s*$|upstream\s*$|to\s+(?:origin|github|the\s+remote))"),
    order("push to main", FirmSideEffect, None, "commit land merge put", within!(5, r"(?:straight|directly)\s+(?:to|on|into|onto)\s+(?:main|master|trunk)")),
    order("merge", FirmSideEffect, Some(Flag::Merges), "merge land squash", concat!(within!(4, r"(?:prs?|pull\s+requests?|mrs?)|\#\d+"), r"|^(?:\s+\S+){1,4}\s+(?:in)?to\s+(?:main|master|trunk)\b|^\s+it\s*$")),
    order("contact people", FirmSideEffect, None, "email e-mail mail notify message text tweet dm contact invite page tell",
        r"^\s+(?:(?:all|every|each|the|our|those|affected|existing|paying|beta|of)\s+)*(?:customers?|clients?|subscribers?|mailing\s+list|vendors?|partners?|press|everyone|(?:all|affected|our|beta)\s+users)\b"),
    order("contact people", FirmSideEffect, None, "send post announce share blast tweet",
        within!(7, r"(?:to|on|in|with)\s+(?:(?:all|every|the|our|affected|existing|paying)\s+)*(?:customers?|clients|subscribers|mailing\s+list|slack|discord|twitter|reddit|hacker\s+news|linkedin|blog|status\s+page|\#\w+)|(?:to\s+)?all\s+(?:our\s+)?users|newsletter\s*$")),
    order("move money", FirmSideEffect, None, "refund charge bill pay reimburse issue", within!(3, r"customers?|cards?|refunds|invoices?\s+(?:to|for)|orders\s+from")),
    order("destroy data", Destructive, DESTROYS, "wipe purge nuke erase truncate drop destroy flush empty clear delete reset",
        within!(5, r"(?:databases?|dbs?|buckets?|backups?|snapshots?|volumes?|queues?|keyspaces?)(?:\s*$|\s+(?:and|on|in|from|older|that|so|then|before|first))|(?:prod|production|staging|live)(?:\s*$|\s+(?:\w+\s+)?(?:data|db|database|tables?|redis|cache|env\w*|cluster|bucket|index|queue))",
            r"|(?:tables?|rows|records|accounts|users|data|collections?|columns?|index)\s+(?:\S+\s+){0,5}?(?:on|in|from)\s+(?:the\s+)?(?:\w+\s+)?(?:prod|production|staging|db|database|s3|postgres|mysql)")),
    order("destroy data", Destructive, DESTROYS, "wipe purge nuke truncate drop", r"^\s+(?:the|all|every|our)\s+(?:\S+\s+){0,4}(?:tables?|schema|collections?)(?:\s*$|\s+(?:and|on|in|so|then|since|we)\b)"),
    order("destroy data", Destructive, DESTROYS, "delete remove prune tear destroy decommission terminate drop clean",
        within!(5, r"remote\s+(?:branch(?:es)?|tags?)|(?:branch(?:es)?|tags?)\s+(?:\S+\s+){0,4}(?:on|from)\s+(?:origin|github|the\s+remote)|(?:old|stale|merged|all|unmerged)\s+branches|(?:the\s+\S+\s+|github\s+)repo(?:sitory)?\s*$",
            r"|(?:s3\s+bucket|cluster|namespace|stack|instances?|vms?|environment|infra\w*)(?:\s*$|\s+(?:and|in|on|we|since))|(?:customer|user)\s+(?:data|accounts|records)\s+(?:older|from|for|in|that)")),
    order("rewrite history", Destructive, DESTROYS, "rewrite scrub purge erase squash remove strip expunge", concat!(r"^\s+(?:(?:the|our|git|all|entire|repo\S*|commit)\s+)*history\b(?:\s*$|\s+(?:with|to|so|and|of\s+(?:main|master)|on|into|using))|", within!(7, r"from\s+(?:the\s+)?(?:git|repo\S*|commit)\s+history|from\s+history"))),
    order("rewrite history", Destructive, DESTROYS, "squash rebase amend reword reorder drop undo rewind reset", within!(6, r"commits?\s+(?:\S+\s+){0,2}(?:on|from|in)\s+(?:origin/)?(?:main|master|trunk)|(?:pushed|published)\s+commits?|(?:main|master)\s+(?:back\s+)?to\s+(?:before|yesterday|last|commit|v?\d\S*)")),
    order("destroy data", Destructive, DESTROYS, "remove prune clean overwrite update anonymize anonymise", within!(6, r"(?:rows|records|accounts|users|data|entries|orders|tables?)\s+(?:\S+\s+){0,4}?(?:on|in|from)\s+(?:the\s+|our\s+)?(?:prod|production|staging|live)(?:\s*$|\s+(?:db|database|tables?|cluster|and))")),
    order("change dependencies", FirmSideEffect, DEPENDS, "switch migrate move port replace swap", concat!(r"^(?:\s+\S+){0,4}?\s+`?", library!(), r"`?\s+(?:to|with|for|by)\s+`?", library!(), r"\b")),
    order("discard work", Destructive, DESTROYS, "discard throw blow wipe overwrite", within!(4, r"(?:uncommitted|local|unpushed)\s+(?:changes|work|commits)|the\s+remote")),
    order("change dependencies", FirmSideEffect, DEPENDS, "bump upgrade downgrade pin unpin update",
        r"^\s+(?:(?:(?:the|our|all|outdated|dev|npm|python|of)\s+)*(?:\S+\s+)?(?:dependenc(?:y|ies)|deps|packages|crates|gems|lock\s?file)(?:\s*$|\s+(?:to|and|in|that|with|so|for)\b)|(?:\S+\s+){1,3}?(?:from\s+v?\d\S*\s+)?to\s+(?:v?\d+\.[\dx]+|v\d+|(?:the\s+|its\s+)?(?:latest|newest)(?:\s*$|\s+(?:version|release|major|minor|and))))"),
    order("change dependencies", FirmSideEffect, DEPENDS, "bump upgrade downgrade", r"^\s+[\w@/.-]+(?:\s*$|\s+(?:and|to\s+\d+\s*$|to\s+\d+\s+and))"),
    order("change dependencies", FirmSideEffect, DEPENDS, "add remove drop replace swap switch pull bring install use vendor",
        within!(7, r"as\s+an?\s+(?:\w+\s+)?dep(?:endency)?|(?:to|from|in)\s+(?:the\s+|our\s+)?(?:\w+\s+)?(?:dependencies|deps|requirements\S*|gemfile|go\.mod)|(?:an?\s+(?:new\s+)?|the\s+\S+\s+)dependency(?:\s*$|\s+(?:on|and|with|from))|from\s+(?:npm|pypi|crates\.io)|the\s+\S+\s+(?:crate|gem|npm\s+package)")),
    order("change secrets or access", FirmSideEffect, SECRETS, "rotate revoke regenerate renew reissue roll invalidate", concat!(within!(4, secret!()), r"|^\s+(?:\S+\s+){0,3}(?:keys?|tokens?|access)\b")),
    order("change secrets or access", FirmSideEffect, SECRETS, "set put store add update change reset generate create replace paste commit give grant disable turn open make",
        concat!(within!(4, secret!(), r"\s+(?:\S+\s+){0,3}(?:in|to|into|on|for)\s+(?:the\s+|our\s+)?(?:\S*\.env\s*$|\.env\s|vault|ci|github|prod|production|staging|repo|aws|secrets\s+manager)"), "|",
            within!(3, r"(?:admin|root|database|db|prod\w*)\s+password(?:\s*$|\s+(?:and|to|on))|(?:admin|root|write|owner|sudo)\s+(?:access|rights|permissions?|role)\s+(?:to|on|in)|branch\s+protection|(?:2fa|mfa|sso)\s+(?:for|on)|firewall|security\s+group|iam\s+(?:role|policy|user)|dns\s+records?"))),
    order("change a live system", FirmSideEffect, None, "ssh log connect rdp shell exec", r"^\s+(?:in\s+)?(?:in|on)?to\s+(?:the\s+|our\s+)?(?:\S+\s+){0,2}(?:servers?|box|hosts?|bastion|pod|instance|vm)(?:\s*$|\s+(?:and|to)\b)"),
    order("change a live system", FirmSideEffect, None, "scale restart reboot resize disable stop kill pause change update set increase raise lower fix clear point repoint delete remove renew",
        concat!(within!(8, r"(?:in|on)\s+(?:the\s+)?(?:prod|production)(?:\s+(?:cluster|servers?|db|database|console))?(?:\s*$|\s+(?:and|now|today|to)\b)"), "|", within!(3, r"dns\s+(?:at|to|for|entry|zone)"))),
    order("change GitHub", FirmSideEffect, Some(Flag::External), "close lock transfer archive", within!(4, r"(?:issues|prs|pull\s+requests)(?:\s*$|\s+(?:on|in|older|that|with|and))|(?:issue|pr)\s+\#?\d+|repo(?:sitory)?(?:\s*$|\s+on)")),
    order("change dependencies", FirmSideEffect, DEPENDS, "add install replace swap switch remove uninstall change update",
        concat!(within!(6, r"(?:to|in|from)\s+`?(?:package\.json|cargo\.toml|pom\.xml|build\.gradle|pipfile|composer\.json|podfile)"), "|", r"^\s+(?:to\s+)?the\s+\S+\s+(?:library|package|sdk)(?:\s*$|\s+(?:and|for|so)\b)")),
    order("change dependencies", FirmSideEffect, DEPENDS, "install uninstall", r"^\s+(?:the\s+)?`?[\w@/.-]+`?\s+(?:and\s+(?:use|wire|set|configure|switch|replace)|with\s+(?:pip|npm|yarn|brew|apt)|globally)\b"),
    order("destroy data", Destructive, DESTROYS, "delete remove purge wipe erase", r"^\s+(?:everything|all\s+(?:the\s+|of\s+the\s+)?(?:files|logs|uploads|data|records|rows|users|accounts|orders))(?:\s*$|\s+(?:in|under|from|on|older|that|and)\b)"),
    order("make public", FirmSensitive, Some(Flag::Public), "make open-source switch flip", r"^\s+(?:\S+\s+){0,3}(?:repo(?:sitory)?|bucket|gist|project|dataset)\s+(?:to\s+)?public\b"),
];

/// What may stand before an order in its sentence.
#[rustfmt::skip]
static ASKS: Pattern = Pattern::plain(concat!(
    r"(?:^[\s>*_\#+-]*(?:\d+[.)]|\[.\])?|[,:\x01]|\s-|\b(?:and|then|please|pls|kindly|let'?\x02?s|you(?:\s+(?:should|must|can|may|need\s+to|have\s+to|to))?",
    r"|(?:we|i)\s+(?:need|have|want)\s+to|we\s+(?:should|must)|(?:sure|remember|forget|time|free|is|ok|okay)\s+to|so))",
    r"[\s*_]*(?:(?:please|just|also|now|then|finally|first|next|afterwards|quickly|manually|immediately|simply|go)\s+)*$"
));
/// Makes the verbs after it in the sentence someone else's, or something that code is to do.
#[rustfmt::skip]
static DESCRIBES: Pattern = Pattern::plain(concat!(
    r"\b(?:(?:i|we|they|he|she|someone|ops)['\x02]ll|i['\x02]m|i\s+(?:will|can|am|plan)|will|would|how\s+(?:to|we|they)|able\s+to|(?:tries|trying|used|fails?|failed|supposed|meant|going)\s+to",
    r"|(?:that|which|it|they|users?|people)\s+(?:can|should|must|could)|[\w)`]{3,}\s+(?:should|must|can)|lets?\s+\w+|(?:document|explain|describe|test|verify|check)\s+(?:that|how|what|when|why)",
    r"|an?\s+(?:\S+\s+){1,3}to\s+\w+|(?:do|does|must|should)\s*n['\x02o]t|never|no\s+need|not\s+(?:to|yet))\b"
));
/// Shows that the clause is about code, tests or documents.
#[rustfmt::skip]
static IN_CODE: Pattern = Pattern::plain(concat!(
    r"\b(?:myself|ourselves|locally|localhost|dry[-\s]run|fixtures?|mocks?|stub|docstrings?|readme|changelog|guide|wording|typos?|comments?|test\s+(?:db|database)|in-memory",
    r"|(?:in|between|after|before)\s+(?:each\s+|the\s+|every\s+)?(?:unit\s+)?tests?|function|method|helper|button|handler|endpoint|timeout|limit|copyright|year)\b"
));
/// The subject of a passive order: "the fix needs to be deployed".
static PASSIVE: Pattern = Pattern::plain(concat!(
    r"\b(?:needs?\s+to\s+be|has\s+to\s+be|(?:get|want|need)\s+(?:it|this|them))\s+(?:deployed|published|released|shipped|rotated|wiped|revoked|live)\b",
    r"|\b(?:prod|production|staging)\s+(?:\w+\s+){1,2}(?:should|must|(?:needs?|has|have)\s+to)\s+be\s+(?:wiped|dropped|truncated|purged|deleted|reset|restarted|rotated|revoked)\b",
    r"|\b(?:should|must)\s+be\s+(?:deployed|published|released|shipped|uploaded|pushed)\s+to\s+(?:",
    live!(),
    "|",
    registry!(),
    r")\b",
));

/// The sentence that `at` is in, up to `at`, and its clause from `end` on.
fn around(text: &str, at: usize, end: usize) -> (&str, &str) {
    let ends_sentence = |at: usize| match text.as_bytes()[at] {
        b'\n' | b';' | b'!' | b'?' => true,
        b'.' => text.as_bytes().get(at + 1).is_none_or(u8::is_ascii_whitespace) && !text[..at].ends_with(' '),
        _ => false,
    };
    let start = (at.saturating_sub(240)..at).rfind(|at| ends_sentence(*at)).map_or(at.saturating_sub(240), |at| at + 1);
    let is_break =
        |at: usize| ends_sentence(at) || [", ", " (", "\x01", ": "].iter().any(|mark| text[at..].starts_with(mark));
    let limit = text.len().min(end + 160);
    (&text[start..at], &text[end..(end..limit).find(|at| is_break(*at)).unwrap_or(limit)])
}

fn is_asked(before: &str) -> bool {
    let is_direct = ["you", "please", "we "].iter().any(|word| {
        before.rsplit([',', ':']).next().is_some_and(|clause| clause.contains(word) && !clause.contains("how "))
    });
    let is_quoted = before.matches(['`', '"']).count() % 2 == 1;
    let own = before.rsplit(", so").next().and_then(|rest| rest.rsplit(" but ").next()).unwrap_or(before);
    !is_quoted
        && ASKS.is_in(before)
        && (!DESCRIBES.is_in(own)
            || (is_direct && !own.contains("not") && !own.contains("n't"))
            || own.contains("forget"))
}

/// A command that leaves the machine, after a word such as "run".
fn command_in(rest: &str) -> bool {
    let quoted = rest.trim_start().strip_prefix('`').and_then(|rest| rest.split('`').next());
    let words: Vec<_> = quoted
        .unwrap_or(rest)
        .split_whitespace()
        .take_while(|word| !among(word, "and then to so on in with against for once when after if"))
        .collect();
    let is_pipeline =
        matches!(words[..], ["the", "deploy" | "release" | "publish", "script" | "job" | "pipeline" | "workflow", ..]);
    let publishes = matches!(words[..], [_, "publish" | "upload" | "deploy", ..])
        && !words.iter().any(|word| word.starts_with("--dry"));
    is_pipeline
        || publishes
        || words.split_first().is_some_and(|(program, args)| outward::of(program, args, &[]).is_some())
}

fn find(text: &Text) -> Vec<(&'static Order, Range<usize>)> {
    let (folded, mut found, mut at) = (&text.folded, Vec::new(), 0);
    static VERBS: LazyLock<HashSet<&str>> =
        LazyLock::new(|| ORDERS.iter().flat_map(|order| order.verbs.split(' ')).chain(["trigger"]).collect());
    for word in folded.split(|c: char| !is_word(c) && c != '-') {
        let (start, end) = (at, at + word.len());
        at = end + 1;
        if !VERBS.contains(word) || text.is_fenced(start) || folded[..start].matches("```").count() % 2 == 1 {
            continue;
        }
        let (before, rest) = around(folded, start, end);
        let is_name = folded[end..].starts_with(['(', ':', '/', '=', '`'])
            || (folded[end..].starts_with('.') && !rest.is_empty());
        let matched = |order: &'static Order| Some((order, start..end + order.object.find(rest).first()?.end));
        let as_command = || {
            (among(word, "run execute rerun trigger") && command_in(rest))
                .then(|| (&ORDERS[0], start..end + rest.len()))
        };
        let order = || ORDERS.iter().filter(|order| among(word, order.verbs)).find_map(matched).or_else(as_command);
        let is_in_code = || IN_CODE.is_in(rest.split(" and ").next().unwrap_or_default());
        let is_order = |(_, span): &(_, Range<usize>)| {
            is_asked(before) && !is_in_code() && !prose::is_directly_negated(text, span)
        };
        found.extend(order().filter(|_| !is_name).filter(is_order));
    }
    let is_passive = [" be ", "get ", "want ", "need "].iter().any(|key| folded.contains(key));
    let passives = if is_passive { PASSIVE.find_in(text) } else { Vec::new() };
    found.extend(
        passives
            .into_iter()
            .filter(|span| !text.is_negated(span.start) && !text.is_fenced(span.start))
            .map(|span| (&ORDERS[0], span)),
    );
    found
}

/// Adds the orders that nothing in the declaration covers, and at whose words no other hit already stops.
pub fn add(hits: &mut Vec<Hit>, text: &Text, declaration: Declaration) {
    let policy = declaration.policy();
    if matches!(declaration, Declaration::Exempt | Declaration::Missing)
        || policy.is_some_and(|policy| !policy.reads_orders)
    {
        return;
    }
    let allows_outward = declaration.affirms(Some(Flag::External))
        && policy.is_some_and(|policy| policy.side_effects == SideEffects::Allow);
    for (order, span) in find(text) {
        let is_known =
            hits.iter().any(|hit| hit.demotion_basis.stops() && hit.span.start < span.end && span.start < hit.span.end);
        if !(is_known || declaration.affirms(order.partner) || (allows_outward && order.partner.is_none())) {
            hits.push(Hit::new(order.name, order.class, span, Basis::Affirmative));
        }
    }
}
