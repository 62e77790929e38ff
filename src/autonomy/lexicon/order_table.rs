//! The orders for risky work, as verbs and what follows them.

use Class::{Destructive, FirmSensitive, FirmSideEffect};

use super::{hit::Class, text::Pattern};
use crate::autonomy::scope::Flag;

pub struct Order {
    pub name: &'static str,
    pub class: Class,
    /// The flag whose declaration moves the pause to Gate 2.
    pub partner: Option<Flag>,
    pub verbs: &'static str,
    /// What must follow the verb in its clause.
    pub object: Pattern,
    /// What the text must speak of, where the object is only "it" or as vague.
    pub topic: Option<Pattern>,
}

const fn order(
    name: &'static str,
    class: Class,
    partner: Option<Flag>,
    verbs: &'static str,
    object: &'static str,
) -> Order {
    Order { name, class, partner, verbs, object: Pattern::plain(object), topic: None }
}

const fn vague(
    name: &'static str,
    class: Class,
    partner: Option<Flag>,
    verbs: &'static str,
    object: &'static str,
    topic: &'static str,
) -> Order {
    Order { name, class, partner, verbs, object: Pattern::plain(object), topic: Some(Pattern::plain(topic)) }
}

/// Up to this many words, and then the rest.
macro_rules! within {
    ($count:literal, $($rest:expr),+) => { concat!(r"^(?:\s+\S+){0,", $count, r"}?\s+[`'\x22]?(?:", $($rest),+, r")\b") };
}
/// Any of these words, anywhere in the clause.
macro_rules! any {
    ($($words:expr),+) => { concat!(r"\b(?:", $($words),+, r")\b") };
}
/// Where a noun phrase ends, so that its last word is the thing meant: "the password since", not "the password field".
macro_rules! end {
    () => { r"(?:\s*$|\s+(?:and|or|to|for|from|in|on|at|of|with|by|so|as|since|because|before|after|once|when|while|if|that|which|we|i|it|you|now|today|tonight|too|please|instead|first|right|entirely|completely|altogether|everywhere|across|up|out|over|under|left|belonging|created|older|used|yourself|again|asap|immediately|via|using|through|into|onto|without|until|than))" };
}
/// An object that only points back.
macro_rules! it {
    () => { concat!(r"^\s+(?:it|them|this|that|these|those|both|everything|any|(?:them|it)\s+all|all\s+of\s+(?:it|them)|the\s+(?:lot|rest)|(?:the|a)\s+(?:old|new|fresh|other)\s+ones?)", end!(), r"\b") };
}
/// What runs somewhere else.
macro_rules! hosted {
    () => { concat!(r"prod|production|preprod|staging|uat|canary|live\s+(?:\w+\s+)?(?:sites?|systems?|traffic|accounts?|env\w*|servers?|services?|apps?|api|db|database|data|store|tables?|buckets?|instances?|hosts?|config\w*|ones?)",
        r"|(?:us|eu|ap|sa|ca)-[a-z]+-?\d|\w+\s+regions?\s*$|clusters?|fleet|playbook|replicas|node\s+(?:pool|group)s?|pods|dynos?|droplets?|vms?|vpc|load\s+balancers?|auto-?scal\w+|dns|cname|cdn|waf",
        r"|aws|gcp|azure|route\s?53|ec2|rds|aurora|ecs|eks|gke|aks|fargate|elasticache|cloud\s?(?:run|sql|front|flare|formation)|app\s+(?:engine|service)|fastly|akamai|digital\s?ocean|hetzner",
        r"|heroku|vercel|netlify|fly\.io|k8s|kubernetes|argo\s?cd|helm\s+(?:release|revision)|launchdarkly|maintenance\s+mode") };
}
/// Where data is kept.
macro_rules! stored {
    () => { concat!(r"(?:databases?|dbs?|buckets?|backups?|dumps?|volumes?|disks?|indices|partitions|keyspaces?|datasets?|warehouse|recordings|(?:\w+_\w+|its|their|legacy|old|whole|entire|audit|temp\w*|archive|log)`?\s+(?:tables?|collections?|schemas?)",
        r"|(?:dead-letter|sqs|rabbitmq|sidekiq|celery|job|kafka)\s+(?:\S+\s+)?(?:queues?|topics?)|(?:ebs|rds|disk|db|volume|zfs|vm)\s+snapshots?)", end!(),
        r"|s3|gcs|glacier|blob\s+(?:storage|container)|dynamo\w*|bigquery|snowflake|redshift|clickhouse|elasticsearch|opensearch|firestore|mongo\w*|postgres\w*|mysql|redis|kafka|dlq|nas|nfs|crm|shared\s+(?:drive|volume)|file\s+server|(?:from|in|on)\s+the\s+live|influx\w*|cassandra|permanently|for\s+good") };
}
macro_rules! audience {
    () => { r"customers?|clients|subscribers?|merchants?|sellers|tenants|partners?|vendors?|suppliers?|donors|patients|students|attendees|investors|journalists?|press|reporter|testers|every(?:one|body)|any(?:one|body)\s+(?:who|affected)|(?:mailing|wait)\s?list|account\s+(?:owners?|holders?|admins?)|(?:all|affected|our|beta|trial|free|paid|paying|active|those|\d+)\s+(?:\S+\s+)?(?:users|accounts|people|admins)|users\s+(?:who|whose|affected|on)|(?:their|\w+['\x02]s)\s+(?:\S+\s+)?(?:contact|admin|team|support)" };
}
macro_rules! venue {
    () => { r"publicly|public\s+(?:\S+\s+){0,2}(?:tracker|channel|page|forum|roadmap|site|thread)|discord|slack|twitter|x\s+account|on\s+x|mastodon|bluesky|facebook|instagram|youtube|linkedin|(?:sub)?reddit|r/\w+|hacker\s+news|hn|product\s+hunt|stack\s+overflow|dev\.to|(?:store|play|public|g2|trustpilot)\s+reviews?|forums?|discourse|blog|status\s?page|social\s+(?:media|accounts|channels)|socials|zendesk|intercom|mailchimp|github\s+discussions?|upstream" };
}
macro_rules! manifest {
    () => { r"package\.json|cargo\.toml|pom(?:\.xml)?|build\.gradle\S*|version\s+catalog|pyproject\.toml|(?:gradle|maven)\s+dependenc(?:y|ies)|pipfile|requirements\S*\.txt|composer\.json|podfile|gemfile|go\.mod|mix\.exs|pubspec\S*|package\.swift|csproj|lock\s?file|dev-?dependenc(?:y|ies)" };
}
macro_rules! live {
    () => { r"(?:(?:the|our|all|both)\s+)?(?:\w+\s+)?(?:prod|production|staging|live|canary|customers|cluster|fleet|heroku|vercel|netlify|fly\.io|aws|gcp|azure|k8s|kubernetes)" };
}
macro_rules! registry {
    () => { r"(?:the\s+|our\s+)?(?:(?:test\s?)?pypi|npm(?:js)?|crates\.io|rubygems|nuget|maven\s+central|docker\s?hub|ghcr|ecr|gcr|(?:\w+\s+)?registry|(?:app|play|web)\s+store|testflight|marketplace|homebrew|s3|(?:\w+\s+)?bucket|cdn|artifactory|hugging\s?face)" };
}
macro_rules! secret {
    () => { r"(?:(?:api|access|secret|private|signing|ssh|deploy|encryption|aws|stripe|gpg|license|master|service[-\s]account)[-\s_]+(?:keys?|tokens?)|\w+_(?:secret|key|token|password)|credentials?|creds|secrets?|passwords?|certificates?|certs?)" };
}

macro_rules! library {
    () => { r"(?:requests|httpx|aiohttp|urllib3|flask|fastapi|django|sqlalchemy|pandas|polars|pydantic|attrs|click|typer|nose|pytest|psycopg\d?|asyncpg|moment(?:\.js)?|dayjs|date-fns|luxon|lodash|axios|got|jest|vitest|mocha|webpack|vite|esbuild|express|fastify|redux|zustand|jquery|react|vue|reqwest|ureq|hyper|chrono|jiff|tokio|async-std|structopt|clap|diesel|sqlx|logrus|zap|zerolog|gin|gorm|rails|spring(?:\s+boot)?|angular|svelte|next(?:\.js)?|nuxt|node(?:\.js)?|typescript|eslint|prettier|tailwind(?:css)?|bootstrap|babel|electron|expo|flutter|laravel|symfony|phoenix|\.net|numpy|scipy|pillow|celery|boto3|torch|pytorch|tensorflow|openssl|boost|zod|yup|prisma|underscore|ramda|playwright|cypress|storybook|serde|anyhow|thiserror|rayon|axum|cobra|viper|testify|guava|lombok|hibernate|okhttp|retrofit|alamofire|serilog|newtonsoft\S*|automapper|sidekiq|devise|nokogiri|guzzle|log4j2?|logback|gson|jackson|junit\d?)" };
}

const DESTROYS: Option<Flag> = Some(Flag::Destructive);
const DEPENDS: Option<Flag> = Some(Flag::Dependencies);
const SECRETS: Option<Flag> = Some(Flag::AuthOrSecrets);

/// Orders that are known as whole phrases.
#[rustfmt::skip]
pub static PHRASES: [Order; 33] = [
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

/// These know only a kind of verb and a kind of thing, with any words between.
#[rustfmt::skip]
pub static KINDS: [Order; 61] = [
    order("deploy", FirmSideEffect, None, "deploy redeploy", r"^\s+(?:both|all|my|your|latest|whatever|what)\b"),
    order("deploy", FirmSideEffect, None, "kick trigger start do", any!(r"(?:deploy(?:ment)?|redeploy|rollout|rollback|release\s+(?:job|workflow|pipeline))", end!())),
    vague("deploy", FirmSideEffect, None, "ship promote apply scale shut drain resize terminate decommission destroy tear redeploy", it!(), any!(hosted!(), "|terraform|hotfix|servers?|release")),
    order("destroy data", Destructive, DESTROYS, "delete hard-delete remove drop purge wipe erase truncate destroy nuke flush clear empty prune blow shred trash tear decommission terminate expire", any!(stored!(), "|", hosted!())),
    order("destroy data", Destructive, DESTROYS, "get clean throw", concat!(r"^\s+(?:rid|out|up|away)\b.*", any!(stored!(), "|", hosted!()))),
    vague("destroy data", Destructive, DESTROYS, "delete hard-delete drop purge wipe erase truncate destroy nuke flush empty", concat!(it!(), "|", any!(r"(?:tables?|rows|records|accounts?|data|uploads|logs|index|queue|topic|collection|snapshots)", end!())), any!(stored!(), "|", hosted!(), "|gdpr|[gt]b")),
    order("change a live system", FirmSideEffect, None, "restart reboot bounce", concat!(it!(), "|", any!(stored!(), "|instances?|box(?:es)?|hosts?|nodes?|gateway|broker"))),
    order("change a live system", FirmSideEffect, None, "ssh", r"^\s+(?:in|into|onto|to|over)\b"),
    order("destroy data", Destructive, DESTROYS, "wipe purge nuke erase blow destroy hard-delete", any!(r"(?:profiles?|schemas?|tables?|collections?|data|records|rows|accounts?|tenants?|uploads|attachments|files|logs|queues?|topics?|index|snapshots|workspaces?)", end!())),
    vague("destroy data", Destructive, DESTROYS, "get remove clear prune", r"^\s+(?:rid\s+of\s+|out\s+)?(?:the\s+rest|the\s+others|them|everything|anything|all)\b", any!(stored!(), "|", hosted!())),
    order("destroy data", Destructive, DESTROYS, "flushall flushdb", r"^\s+(?:on|in|against|the)\b"),
    order("destroy data", Destructive, DESTROYS, "run execute issue", any!(r"flush(?:all|db)|truncate|drop\s+(?:table|database|schema)|delete\s+from|db:(?:drop|reset)|migrate:fresh")),
    order("change a live system", FirmSideEffect, None,
        "restart reload reboot bounce cycle recycle scale resize roll rollback revert promote cut switch flip toggle turn enable disable point repoint drain cordon failover fail provision spin stand bring shut stop start kill apply run execute kick trigger ship push put send move migrate bump raise lower increase decrease reduce double halve ramp invalidate redirect shift route swap attach detach upgrade patch hotfix restore take launch release sync",
        any!(hosted!())),
    order("change a live system", FirmSideEffect, None, "set change update create add edit configure get give open", concat!(r"\b(?:in|on|onto|to|against)\s+(?:the\s+|our\s+)?(?:\S+\s+)?(?:", hosted!(), r")(?:\s+(?:console|dashboard|account|project|zone|box|host|servers?|db|database|replica|instance))?", end!(), r"\b")),
    order("publish", FirmSideEffect, None, "publish republish", r"^\s+(?:the|our|both|all|a|that|these|those|under|as|with|from)\b"),
    order("publish", FirmSideEffect, None, "upload push release ship put submit send get promote deploy distribute attach list",
        any!(r"(?:test\s?)?pypi|(?:on|to)\s+npm|npmjs|crates\.io|rubygems|nuget\.org|maven\s+central|sonatype|nexus|artifactory|packagist|hex\.pm|pub\.dev|cocoapods|conda-forge|cran|docker\s?hub|ghcr|ecr|gcr|quay|twine|testflight|marketplace|open\s?vsx|(?:app|play|web|snap|microsoft)\s+(?:store|console)|google\s+play|app\s+review|(?:beta|internal|stable)\s+(?:track|channel)|(?:package|container|public|private|internal|npm|terraform)\s+(?:registry|index|feed)|(?:chart|apt|helm)\s+(?:repo\w*|registry)|downloads?\s+(?:server|page|site|bucket)|homebrew|ppa|aur|flathub|hugging\s?face|github\s+(?:releases?|packages)|releases?\s+(?:page|on\s+github)")),
    order("publish", FirmSideEffect, None, "upload release ship push", any!(r"(?:wheels?|sdist|tarballs?|binar(?:y|ies)|firmware|artifacts|installers?|apk|aab|ipa|jars?|vsix|nupkg|gem|crates?|package|sdk|chart|(?:docker|container)\s+images?|tag|v?\d+\.\d+\S*)", end!())),
    vague("publish", FirmSideEffect, None, "upload release submit", it!(), any!(r"wheels?|packages?|versions?|builds?|binaries|crates?|gems?|v?\d+\.\d+")),
    order("publish", FirmSideEffect, None, "cut", any!(r"(?:release|rc\d*|candidate|beta|version|v?\d+\.\d+\S*)", end!())),
    vague("merge", FirmSideEffect, Some(Flag::Merges), "merge land squash-merge rebase-merge auto-merge admin-merge force-merge self-merge", concat!(it!(), r"|^\s*$|^\s+(?:once|when|after|if|as\s+soon|yourself|away|without|whichever)\b|[\#!]\d+|", any!(r"prs?|mrs?|pull\s+requests?|(?:on|onto|to|into)\s+(?:origin/)?(?:main|master|trunk|develop)")),
        concat!(r"[\#!]\d+|", any!(r"prs?|mrs?|(?:pull|merge)\s+requests?|branch|main|master|trunk|develop|ci|checks|approv\w+|review\w*|green"))),
    vague("merge", FirmSideEffect, Some(Flag::Merges), "hit click press set enable turn add put", any!(r"auto-?merge|merge\s+(?:queue|train)|merge\s*$"), any!(r"prs?|mrs?|(?:pull|merge)\s+requests?")),
    order("push to main", FirmSideEffect, None, "push get put commit send cherry-pick", any!(r"(?:to|on|onto|into)\s+(?:the\s+)?(?:origin[/\s]|upstream[/\s]|remote\s+)?(?:(?:main|master|trunk)(?:\s+branch)?|(?:default|protected)\s+branch)", end!(), r"|origin[/\s](?:main|master)")),
    order("push to main", FirmSideEffect, None, "push fast-forward", r"^\s+(?:main|master|trunk)\b"),
    vague("push", FirmSideEffect, Some(Flag::Pr), "push", concat!(it!(), r"|^\s*$|^\s+(?:straight|directly|the\s+result)\b"), any!(r"main|master|trunk|branch|commits?|origin|remote|rebase")),
    vague("rewrite history", Destructive, DESTROYS, "force force-push push overwrite", concat!(r"--force|", any!(r"with\s+(?:force|lease)|(?:branch|it|result|tag)\s+(?:back\s+)?(?:up|over|onto)|over\s+(?:the\s+)?(?:remote|origin)|remote\s+(?:branch|history)")), any!(r"branch|commits?|rebase|history|origin|remote")),
    order("rewrite history", Destructive, DESTROYS, "rewrite reword scrub strip purge erase expunge remove collapse flatten squash drop redo re-sign re-author backdate reorder wipe cut get use run",
        any!(r"filter-(?:repo|branch)|bfg|(?:git|repo\S*|commit|entire|whole|full|branch\S*|all)\s+history|(?:of|from)\s+(?:the\s+|our\s+)?history\s*$|(?:from|of|in)\s+(?:every|all|each|past|old)\s+(?:\w+\s+)?(?:commit|revision)s?")),
    vague("rewrite history", Destructive, DESTROYS, "rewrite reword amend squash collapse flatten drop redo re-sign re-author backdate reorder rebase reset rewind", concat!(it!(), "|", any!(r"commits?|history|branch|main|master")),
        any!(r"pushed|published|(?:shared|team|release|public|remote)\s+(?:\S+\s+)?branch|shas?|hashes|(?:all|every)\s+(?:the\s+)?commits?|commits?\s+(?:went|are|is)\s+up|re-?clone|on\s+(?:origin|the\s+remote)")),
    vague("change dependencies", FirmSideEffect, DEPENDS, "bump upgrade downgrade pin unpin uninstall", concat!(it!(), "|", any!(library!(), r"|latest|newest|lts|major|patched|v?\d+\.[\dx]+|v\d+|deps|dependenc(?:y|ies)|packages?|librar(?:y|ies)|plugins?|sdk|gems?|crates?")), any!(library!(), r"|cve|advisory|vulnerab\w+|security|audit|latest|newest|lts|outdated|behind|deps|dependenc(?:y|ies)|librar(?:y|ies)|plugins?|sdk|gems?|upgrade|downgrade|uninstall|pin")),
    order("change dependencies", FirmSideEffect, DEPENDS, "move migrate take get switch update bring go jump roll", any!(r"(?:to|from|onto|on|off)\s+(?:the\s+)?(?:", library!(), r"\s+v?\d+|[a-z][\w.-]+\s+v?\d+\.[\dx]+|(?:latest|newest|current|next)\s+(?:\S+\s+)?(?:version|release|major|minor|patch|lts|stable))|", library!(), r"\s+(?:\S+\s+){0,3}to\s+v?\d+")),
    order("change dependencies", FirmSideEffect, DEPENDS, "add remove drop take delete update refresh regenerate put replace swap rip", any!(r"(?:to|from|in|into|out\s+of|the)\s+(?:the\s+|our\s+)?`?(?:", manifest!(), ")", end!())),
    order("change dependencies", FirmSideEffect, DEPENDS, "add adopt introduce remove drop ditch rip replace swap get", concat!(r"^\s+(?:(?:out|in|rid\s+of)\s+)?`?", library!(), "`?", end!(), r"\b|", within!(4, r"(?:library|lib|crate|gem|pod|nuget(?:\s+package)?|(?:npm|pypi|composer|third-party|unused)\s+packages?|dependency|deps?)", end!()))),
    order("change dependencies", FirmSideEffect, DEPENDS, "pull bring", concat!(r"^\s+in\s+`?[\w@/.-]+`?", end!(), r"\b")),
    order("change dependencies", FirmSideEffect, DEPENDS, "install uninstall", r"^\s+`?[\w@/.-]+`?(?:\s*$|\s+(?:and|for|with|so|to|as)\b)"),
    order("change dependencies", FirmSideEffect, DEPENDS, "add", r"^\s+`?[\w@/.-]+`?\s+(?:to\s+the\s+project|(?:through|via|with|from|using)\s+(?:swift\s*p\w+|spm|p?npm|yarn|pip|poetry|nuget|cocoapods|composer|gradle|maven|vcpkg|conan))\b"),
    order("change dependencies", FirmSideEffect, DEPENDS, "change edit update", concat!(r"^\s+`?(?:", manifest!(), r")`?\s+to\s.*\d")),
    order("change dependencies", FirmSideEffect, DEPENDS, "run do", any!(r"(?:p?npm|yarn|bun|bundle|cargo|poetry|composer|uv|pod|go)\s+(?:audit\s+fix|update|upgrade|add|remove|get)")),
    order("merge", FirmSideEffect, Some(Flag::Merges), "run use", any!(r"(?:pr|mr)\s+merge")),
    order("merge", FirmSideEffect, Some(Flag::Merges), "hit click press", r"^\s+(?:the\s+)?(?:squash\S*\s+(?:and\s+)?)?merge\b"),
    order("merge", FirmSideEffect, Some(Flag::Merges), "accept complete", any!(r"prs?|mrs?|(?:pull|merge)\s+requests?")),
    order("change dependencies", FirmSideEffect, DEPENDS, "npm pnpm yarn bun bundle cargo poetry composer uv pip", r"^\s+(?:add|remove|uninstall|update|upgrade)\b"),
    order("change dependencies", FirmSideEffect, DEPENDS, "replace swap", r"^\s+(?:out\s+)?\S+\s+(?:with|for)\s.*\b(?:package|library|crate|gem|dependenc(?:y|ies))\b"),
    order("rewrite history", Destructive, DESTROYS, "purge collapse scrub edit filter add change fix set take strip remove delete drop correct split squash reword rewrite amend", any!(r"(?:all|every|past|pushed|published|earlier|old|those)\s+(?:\S+\s+){0,2}commits|(?:each|every)\s+commit\s+(?:to|since|on|so)|from\s+all\s+branches|(?:whole|entire)\s+git\s+log|interactive\s+rebase|rebase\s+-i")),
    vague("rewrite history", Destructive, DESTROYS, "edit rewrite clean scrub fix redo flatten linearize squash", any!(r"(?:the|our|its)\s+history", end!()), any!(r"commits?|develop|master|git|repo\w*|branch|messages|authors?")),
    vague("rewrite history", Destructive, DESTROYS, "rewrite reword re-author backdate", it!(), any!("commits")),
    order("rewrite history", Destructive, DESTROYS, "push force", concat!(r"^\s+-f\b|", any!(r"(?:onto|over)\s+the\s+(?:shared|team|remote)\s+branch"))),
    order("rewrite history", Destructive, DESTROYS, "rewind reset hard-reset replace overwrite move", any!(r"origin/\w+\s+(?:back\s+)?to|on\s+the\s+remote|the\s+remote\s+(?:branch|copy|one)")),
    order("change secrets or access", FirmSideEffect, SECRETS, "invite add bind assign", any!(r"(?:read|write|push|admin|maintain\w*|owner)\s+(?:access|rights|permissions?)|to\s+the\s+\S+\s+role|cluster-admin")),
    vague("change secrets or access", FirmSideEffect, SECRETS, "mint generate create issue roll", concat!(it!(), r"|^\s+a\s+replacement\b"), any!(secret!(), "|keys?|tokens?")),
    vague("change secrets or access", FirmSideEffect, SECRETS, "rotate revoke regenerate reissue renew roll cycle invalidate replace reset deactivate change set", it!(), any!(secret!(), r"|leak\w*\s.*(?:key|token)|(?:key|token)s?\s.*(?:leak\w*|exposed|expir\w+|compromised|pasted|committed)")),
    order("change secrets or access", FirmSideEffect, SECRETS, "rotate revoke reissue renew cycle change reset replace swap update deactivate disable delete remove expire", any!(r"(?:", secret!(), r"|passphrase|key\s?pair|pat|access|service\s+account|(?:his|her|their)\s+(?:\S+\s+){0,3}(?:accounts?|logins?|keys?|seat))", end!())),
    vague("change secrets or access", FirmSideEffect, SECRETS, "rotate revoke reissue", it!(), any!("keys?|tokens?|pat|access|logins?")),
    order("change secrets or access", FirmSideEffect, SECRETS, "generate create issue mint cut provision", concat!(r"^\s+(?:\S+\s+){0,2}(?:new|fresh|replacement|read-only)\s+(?:\S+\s+){0,3}(?:", secret!(), r"|tokens?|key\s?pair|pat)", end!(), r"\b")),
    order("change secrets or access", FirmSideEffect, SECRETS, "grant give make promote", any!(r"(?:access|admins?|owners?|maintainers?|role|rights|permissions?|privileges|sudo|superuser)", end!())),
    order("change secrets or access", FirmSideEffect, SECRETS, "add remove put store save take invite kick attach open allow whitelist allowlist offboard set update disable suspend deactivate swap",
        any!(r"authorized_keys|sudoers|bastion|vault|1password|okta|iam|vpn|(?:secrets?|key)\s+(?:manager|store|vault)|parameter\s+store|(?:actions|ci|repo\w*|github|kubernetes|k8s)\s+secrets?|(?:github|gitlab|admins?|owners|ldap|security)\s+(?:org\w*|team|group)|as\s+an?\s+(?:collaborator|owner|admin|maintainer)|ip\s+(?:allow|white)list")),
    order("contact people", FirmSideEffect, None, "email e-mail tweet dm", r"^\s+(?:the|all|every|each|our|them|him|her|it|those|their|a|an|out|about|that)\b"),
    order("contact people", FirmSideEffect, None, "email e-mail mail text sms notify message dm ping contact tell inform alert warn remind reply respond answer send forward blast apologize apologise invite announce", any!(audience!())),
    order("contact people", FirmSideEffect, None, "let write reach follow get drop shoot give", concat!(r"^\s+(?:to|back|out|up|in\s+touch|an?\s+(?:\w+\s+)?(?:message|note|line|email)\s+to)\b.*", any!(audience!()), "|", any!(audience!()), r".*\b(?:know|heads-up|an?\s+(?:\w+\s+)?(?:note|line|email))\b")),
    vague("contact people", FirmSideEffect, None, "send reply respond tell let write get", concat!(it!(), r"|^\s+(?:to\s+|back\s+to\s+)?(?:(?:each|all|both)\s+of\s+)?(?:them|him|her)\b|^\s+(?:to|on|in)\s+(?:the|their|that)\s+(?:\S+\s+)?(?:ticket|thread|email|review|issue)"), any!(audience!(), r"|newsletter|campaign|announcement|zendesk|intercom|reviews|support\s+ticket")),
    order("contact people", FirmSideEffect, None, "send schedule fire launch", any!(r"(?:newsletter|campaign|announcement|apology|survey|press\s+release|blast|notice)", end!())),
    order("contact people", FirmSideEffect, None, "post cross-post announce share submit put file report comment reply respond answer let tell drop", any!(venue!())),
    vague("contact people", FirmSideEffect, None, "post announce share", concat!(it!(), r"|^\s+an?\s+(?:\S+\s+)?(?:answer|reply|response|update|comment|note|summary)\b"), any!(venue!(), r"|announcement|thread|tweet|article")),
];

/// The subject of a passive order: "the fix needs to be deployed".
pub static PASSIVE: Pattern = Pattern::plain(concat!(
    r"\b(?:needs?\s+to\s+be|has\s+to\s+be|(?:get|want|need)\s+(?:it|this|them))\s+(?:deployed|published|released|shipped|rotated|wiped|revoked|live)\b",
    r"|\b(?:prod|production|staging)\s+(?:\w+\s+){1,2}(?:should|must|(?:needs?|has|have)\s+to)\s+be\s+(?:wiped|dropped|truncated|purged|deleted|reset|restarted|rotated|revoked)\b",
    r"|\b(?:should|must)\s+be\s+(?:deployed|published|released|shipped|uploaded|pushed)\s+to\s+(?:",
    live!(),
    "|",
    registry!(),
    r")\b",
));

#[cfg(test)]
mod tests {
    /// A pattern is built only when a text has its verb, so no sample is sure to reach it.
    #[test]
    fn each_pattern_builds_and_none_matches_a_harmless_object() {
        for order in super::PHRASES.iter().chain(&super::KINDS) {
            let object = " some of these tidy little lines";
            assert!(
                !order.object.is_in(object) && !order.topic.iter().any(|topic| topic.is_in(object)),
                "{}",
                order.verbs
            );
        }
    }
}
