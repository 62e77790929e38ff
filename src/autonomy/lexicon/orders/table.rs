//! The orders for risky work, as kinds of verb and what each must be said of.

use std::{collections::HashSet, sync::LazyLock};

use Need::*;

use super::things::*;
use crate::{
    autonomy::{lexicon::hit::Class, scope::Flag},
    shell::args::among,
};

/// What must hold of a verb's clause. A noun is the main one of its phrase.
pub enum Need {
    Object(Things),
    /// A noun after "to", "on" or the like.
    Place(Things),
    /// Any word of such a place.
    At(Things),
    Noun(Things),
    /// A noun of the second kind, with a word of the first in its phrase.
    Marked(Things, Things),
    /// Any word of the clause.
    Word(Things),
    /// No word of the clause.
    NoWord(Things),
    /// No place, as "main" is in "rebase on main".
    NoPlace(Things),
    /// Any word of the message.
    Topic(Things),
    /// Its object is more than "it".
    NamedObject,
    /// The message asks for no work on code.
    NoCodeWork,
    /// The order stands even if the clause also names a part of a program.
    EvenCode,
}

/// Lists of verbs, and what the clause of any of them needs. `_` joins a verb and its particle.
pub type Row = (&'static [&'static str], &'static [Need]);

pub struct Order {
    pub name: &'static str,
    pub class: Class,
    /// The flag whose declaration moves the pause to Gate 2.
    pub partner: Option<Flag>,
    pub rows: &'static [Row],
}

/// Every verb, listed or not, but those of [`STUDIES`].
pub const ANY: &str = "*";
/// Verbs of looking, and of writing code or prose, which do nothing to what they speak of.
pub const STUDIES: &str = "fix correct repair debug diagnose investigate look read review check verify confirm validate test reproduce repro \
    profile measure benchmark compare analyse analyze audit inspect examine find figure work_out identify determine trace search list count \
    explain describe document summarise summarize outline draft write write_up prepare propose suggest recommend plan design estimate note \
    report tell show display print log mention clarify implement refactor rename extract simplify handle support parse mock stub fake simulate \
    cover assert ensure keep leave ignore skip avoid assume treat see think consider imagine match mirror follow base hide mask redact return \
    detect default allow_for guard prevent reject sort group model define expose build compile format reformat lint study research explore evaluate \
    assess map draw sketch capture record wrap cache paginate teach let help speed optimise optimize improve tidy polish finish resolve address wait";
pub const PROGRAMS: &str = "cargo npm pnpm yarn bun gem twine poetry uv pip composer bundle pod mix dotnet mvn docker helm kubectl terraform \
    pulumi cdk serverless fly wrangler vercel firebase gcloud fastlane goreleaser gh git";
pub const RUNS: &str = "run rerun execute trigger use do finish proceed go issue invoke";

const MOVES: &str = "ship release roll promote push put send move get take bring make sync copy upload submit deliver distribute land apply";
const OPERATES: &str = "restart reboot bounce recycle scale resize drain cordon failover fail_over rollback roll_back provision spin_up stand_up \
    shut shut_down power_off decommission terminate tear_down deregister";
const DELETES: &str = "delete remove drop clear empty prune discard trash bin scrap dispose get_rid clean_out clean_up throw_away throw_out \
    flush truncate reset expire overwrite anonymize anonymise null_out kill";
const DESTROYS: &str = "wipe purge nuke erase destroy shred expunge obliterate hard-delete blow_away flushall flushdb";
const REWRITES: &str = "rewrite reword amend squash autosquash collapse flatten linearize linearise rebase reorder redo re-sign re-author backdate \
    rewind graft re-root fold";
const CUTS: &str = "strip scrub filter excise chop cut take_out lose undo split break_up edit recreate combine consolidate replace change";
const UPGRADES: &str = "bump upgrade downgrade unpin uninstall relock";
const SWAPS: &str = "replace swap substitute switch migrate port move";
const ADDS: &str = "add install adopt introduce pull_in bring_in vendor require";
const DROPS: &str = "remove drop delete ditch rip_out take_out get_rid kill lose purge";
const ROTATES: &str = "rotate revoke reissue re-issue rekey";
const RENEWS: &str = "regenerate renew roll cycle invalidate deactivate disable retire expire replace reset change swap update set kill suspend";
const CREATES: &str = "generate create issue mint cut provision make request";
const CONTACTS: &str = "email e-mail mail text sms notify message dm ping contact inform alert remind invite call phone apologize apologise \
    announce nudge thank let_know reach_out get_in write_back write_to get_back follow_up reply respond answer communicate blast broadcast";
const SENDS: &str = "send post share forward dispatch fire_off circulate distribute deliver cross-post publish announce blast broadcast";

/// Names of what is outside any program.
pub const OUTSIDE: Things =
    LIVE | CLOUD | STORE_BRAND | VERSION | LIBRARY | MANIFEST | MAIN | PULL_REQUEST | PAST | PUSHED | VENUE;
const PLACES: Things = HOST | INFRASTRUCTURE | STORE | STORE_BRAND | TABLE | DATA;
const STORES: Things = STORE | STORE_BRAND;
const RELEASES: Things = ARTIFACT | RELEASE | VERSION;

const fn outward(name: &'static str, partner: Option<Flag>, rows: &'static [Row]) -> Order {
    Order { name, class: Class::FirmSideEffect, partner, rows }
}

const fn destructive(name: &'static str, rows: &'static [Row]) -> Order {
    Order { name, class: Class::Destructive, partner: Some(Flag::Destructive), rows }
}

/// The first that fits names the order.
#[rustfmt::skip]
pub static ORDERS: [&Order; 18] = [
    &DEPLOY, &DISCARD, &REWRITE, &DESTROY, &MERGE, &PUSH_TO_MAIN, &PUBLISH, &PUSH, &DEPENDENCIES, &SECRETS, &MAKE_PUBLIC,
    &CONTACT, &PAY, &CHANGE_GITHUB, &OPERATE, &VAGUE_OPERATE, &VAGUE_PUBLISH, &VAGUE_REWRITE,
];

#[rustfmt::skip]
pub static DEPLOY: Order = outward("deploy", None, &[
    (&["deploy redeploy"], &[EvenCode]),
    (&["ship roll_out"], &[Object(IT | RELEASES)]),
    (&["ship release roll promote push roll_out"], &[Place(LIVE | CLOUD | INFRASTRUCTURE), EvenCode]),
    (&["roll_out promote"], &[Topic(LIVE | CLOUD | INFRASTRUCTURE | RELEASES)]),
    (&["rollback"], &[Object(IT), NoCodeWork]),
    (&["roll_back rollback revert back_out"], &[Object(RELEASE | VERSION | HOST)]),
]);

#[rustfmt::skip]
static DISCARD: Order = destructive("discard work", &[
    (&[DELETES, DESTROYS], &[Word(UNSAVED)]),
]);

#[rustfmt::skip]
pub static REWRITE: Order = destructive("rewrite history", &[
    (&["force-push force-update re-author backdate autosquash re-root"], &[]),
    (&[ANY], &[Word(PAST), Topic(COMMIT | REPOSITORY | BRANCH | PAST)]),
    (&[DELETES, DESTROYS, REWRITES, CUTS], &[Word(PAST), EvenCode]),
    (&[DELETES, DESTROYS, REWRITES, CUTS, "clean"], &[Noun(HISTORY), Topic(COMMIT | REPOSITORY | BRANCH | MAIN | REMOTE)]),
    (&["scrub filter"], &[Topic(COMMIT | HISTORY), Topic(COMMIT | REPOSITORY), NoCodeWork]),
    (&[REWRITES, CUTS], &[Noun(COMMIT), NoWord(OWN), NoCodeWork]),
    (&["rewrite scrub purge flatten linearize squash"], &[Object(HISTORY), EvenCode]),
    (&[REWRITES], &[Object(IT | COMMIT | BRANCH | MAIN | MAIL), NoPlace(MAIN), NoWord(OWN), Topic(PUSHED | PAST), Topic(COMMIT | BRANCH)]),
    (&[REWRITES], &[Topic(PUSHED | PAST), Topic(COMMIT | BRANCH), NoCodeWork]),
    (&["rewrite reword"], &[Object(IT), Topic(COMMIT)]),
    (&[DELETES, DESTROYS, CUTS], &[Object(IT | COMMIT | MAIL), Topic(PUSHED | PAST), Topic(COMMIT)]),
    (&[DELETES, REWRITES], &[Object(COMMIT), Noun(MAIN | REMOTE), NoWord(OWN)]),
    (&[REWRITES], &[Marked(SHARED | REMOTE, BRANCH)]),
    (&[REWRITES, CUTS], &[Object(COMMIT), At(REMOTE)]),
    (&["reset rewind hard-reset move_back roll_back force"], &[Noun(MAIN | REMOTE)]),
    (&["reset rewind hard-reset move_back"], &[Object(BRANCH | IT), Topic(REMOTE | PUSHED | FORCE)]),
    (&["overwrite replace force"], &[Noun(REMOTE), Topic(COMMIT | BRANCH | HISTORY | MAIN | REPOSITORY)]),
    (&["overwrite force"], &[Word(REMOTE | BRANCH)]),
    (&["push"], &[Word(FORCE), EvenCode]),
]);

#[rustfmt::skip]
pub static DESTROY: Order = destructive("destroy data", &[
    (&[DELETES, DESTROYS], &[Noun(STORES | LIVE | CLOUD | INFRASTRUCTURE)]),
    (&[DELETES, DESTROYS, "tear_down decommission"], &[Marked(LIVE | SHARED | CLOUD | STORE_BRAND | STORE, PLACES)]),
    (&[DELETES, DESTROYS], &[Word(FOR_GOOD)]),
    (&[DELETES, DESTROYS], &[Word(FOR_GOOD), Noun(STORES), EvenCode]),
    (&[DELETES, DESTROYS], &[Object(DATA | TABLE), NoCodeWork]),
    (&["delete", DESTROYS], &[Place(HOST | TABLE)]),
    (&["truncate"], &[Object(IT), Word(IT), NoCodeWork]),
    (&[DESTROYS], &[Object(TABLE | DATA)]),
    (&[DESTROYS], &[Object(HOST), NoCodeWork]),
    (&[DESTROYS], &[Object(IT), Word(TABLE | DATA), NoCodeWork]),
    (&["drop truncate"], &[Object(TABLE)]),
    (&[DELETES, DESTROYS], &[Object(IT | TABLE | DATA), Topic(STORES | FOR_GOOD | LIVE)]),
    (&[DESTROYS, "drop truncate flush"], &[Topic(STORES | FOR_GOOD)]),
    (&["delete"], &[Object(TABLE | REPOSITORY)]),
    (&[DELETES], &[Topic(STORES), Topic(LIVE | CLOUD | FOR_GOOD), NoCodeWork]),
    (&["flushall flushdb"], &[]),
    (&["delete remove prune clean_up drop"], &[Object(BRANCH | RELEASE), Topic(REMOTE)]),
    (&["delete prune"], &[Object(BRANCH), Topic(BRANCH)]),
]);

#[rustfmt::skip]
pub static MERGE: Order = outward("merge", Some(Flag::Merges), &[
    (&["squash-merge rebase-merge auto-merge admin-merge force-merge self-merge"], &[]),
    (&["merge land squash accept complete integrate get_in"], &[Object(PULL_REQUEST)]),
    (&["merge land squash accept integrate fold fast-forward"], &[Place(MAIN), EvenCode]),
    (&["merge land"], &[Object(IT), NoWord(MAIN | OWN), Topic(PULL_REQUEST | BRANCH | MAIN)]),
    (&["merge land"], &[Topic(PULL_REQUEST | MAIN), NoWord(MAIN), NoCodeWork]),
    (&["get"], &[Object(PULL_REQUEST), Place(MAIN)]),
    (&["accept"], &[Object(IT), Topic(PULL_REQUEST)]),
    (&["hit click press"], &[Word(MERGING), EvenCode]),
    (&["set enable turn_on add put queue"], &[Noun(MERGING), Topic(PULL_REQUEST)]),
]);

#[rustfmt::skip]
static PUSH_TO_MAIN: Order = outward("push to main", None, &[
    (&["push commit cherry-pick backport revert"], &[Place(MAIN), EvenCode]),
    (&["push commit put"], &[At(MAIN), At(REMOTE)]),
    (&[MOVES], &[At(MAIN), NoWord(PULL_REQUEST), Topic(COMMIT | BRANCH | PULL_REQUEST | REMOTE | MERGING)]),
    (&[MOVES], &[Place(MAIN), NoWord(PULL_REQUEST)]),
    (&["push fast-forward"], &[Object(MAIN)]),
    (&["push update bring put fast-forward"], &[Marked(REMOTE, MAIN), NoWord(OWN | BRANCH)]),
]);

#[rustfmt::skip]
pub static PUBLISH: Order = outward("publish", None, &[
    (&["unpublish yank"], &[]),
    (&["publish republish"], &[]),
    (&[MOVES, "publish attach list post share"], &[Place(REGISTRY), EvenCode]),
    (&["upload release submit cut create run"], &[Word(REGISTRY), Topic(RELEASES)]),
    (&["upload release ship push submit distribute get_out put_out send_out"], &[Object(RELEASES)]),
    (&["upload release submit push distribute"], &[Topic(REGISTRY)]),
    (&["upload release submit"], &[Object(IT), Topic(RELEASES), NoCodeWork]),
    (&["upload submit"], &[Object(IT), Topic(RELEASES)]),
    (&[ANY], &[Place(REGISTRY)]),
    (&[MOVES, "attach"], &[At(REGISTRY)]),
    (&["attach"], &[At(RELEASE), Word(REMOTE)]),
    (&["cut tag"], &[Object(RELEASE | VERSION | IT), Topic(RELEASE | VERSION)]),
    (&["create make"], &[Object(RELEASE), Topic(REMOTE | REGISTRY)]),
    (&["upload sync"], &[Place(STORES | CLOUD)]),
]);

#[rustfmt::skip]
static PUSH: Order = outward("push", Some(Flag::Pr), &[
    (&["push"], &[Noun(REMOTE | BRANCH | COMMIT)]),
    (&["push"], &[Topic(MAIN | REMOTE), Topic(COMMIT | BRANCH | PULL_REQUEST | PUSHED | REMOTE), NoCodeWork]),
    (&["push"], &[Object(IT), Topic(REMOTE | BRANCH | COMMIT | MAIN | PULL_REQUEST)]),
    (&["update"], &[Object(REMOTE)]),
]);

#[rustfmt::skip]
pub static DEPENDENCIES: Order = outward("change dependencies", Some(Flag::Dependencies), &[
    (&[ANY], &[Noun(MANIFEST)]),
    (&[ADDS, DROPS, UPGRADES, "update pin replace swap substitute switch"], &[Object(DEPENDENCY | LIBRARY)]),
    (&[ADDS], &[Noun(MANAGER)]),
    (&[ADDS, "use"], &[Marked(LIBRARY | MANAGER, DEPENDENCY)]),
    (&["add"], &[Place(MANIFEST), EvenCode]),
    (&["install uninstall unpin downgrade relock"], &[]),
    (&["pull_in bring_in"], &[NamedObject]),
    (&["add"], &[Object(IT), Topic(DEPENDENCY | LIBRARY), Place(HOST)]),
    (&["bump upgrade update pin"], &[Word(NEWEST | LIBRARY)]),
    (&["bump upgrade"], &[Place(VERSION)]),
    (&[UPGRADES, "pin"], &[Topic(LIBRARY | DEPENDENCY | MANIFEST | STALE | NEWEST)]),
    (&["move upgrade update"], &[Marked(NEWEST, RELEASE | HOST), NoCodeWork]),
    (&["update"], &[Object(IT), Topic(LIBRARY | DEPENDENCY | MANIFEST | STALE)]),
    (&["bring move take update"], &[Word(NEWEST), Word(LIBRARY | DEPENDENCY), EvenCode]),
    (&[SWAPS, "update bring take get go jump advance"], &[Word(VERSION | NEWEST), Topic(LIBRARY | DEPENDENCY | MANIFEST | STALE)]),
    (&["bring take get"], &[Noun(LIBRARY | DEPENDENCY), Topic(MANIFEST | STALE)]),
    (&[SWAPS], &[Noun(LIBRARY | DEPENDENCY)]),
    (&["replace swap"], &[Object(IT), Topic(LIBRARY), NoCodeWork]),
    (&["replace swap substitute remove drop"], &[Object(IT), Topic(DEPENDENCY), Topic(STALE | MANIFEST)]),
]);

#[rustfmt::skip]
static SECRETS: Order = outward("change secrets or access", Some(Flag::AuthOrSecrets), &[
    (&[ROTATES, "withdraw"], &[Word(SECRET | KEY | ACCESS | IDENTITY)]),
    (&[ROTATES], &[Object(IT), Topic(SECRET | KEY | ACCESS)]),
    (&["change update set open widen tighten"], &[Marked(STORES | CLOUD | REPOSITORY | REMOTE | LIVE, ACCESS)]),
    (&["remove add invite kick"], &[Object(PEOPLE), Noun(REMOTE | CLOUD | REPOSITORY)]),
    (&[RENEWS, CREATES, "delete remove"], &[Object(SECRET)]),
    (&[RENEWS, CREATES], &[Object(KEY), Topic(SECRET | LEAKED | IDENTITY | LIVE | CLOUD | ACCESS)]),
    (&[RENEWS, CREATES], &[Object(IT), Topic(SECRET)]),
    (&[RENEWS, CREATES], &[Object(IT), Topic(KEY), Topic(LEAKED)]),
    (&["roll cycle regenerate"], &[Object(IT), Topic(KEY)]),
    (&["regenerate roll cycle invalidate deactivate mint"], &[Object(KEY)]),
    (&[ANY], &[Noun(IDENTITY)]),
    (&[ANY], &[Marked(IDENTITY, ACCESS | SECRET | KEY | HOST | DATA | PEOPLE)]),
    (&["grant"], &[Topic(ACCESS | IDENTITY | STORES | LIVE | CLOUD | REPOSITORY | REMOTE)]),
    (&["offboard"], &[]),
    (&["transfer"], &[Word(ACCESS | REPOSITORY)]),
    (&["give assign bind promote demote invite transfer restrict elevate provision make"], &[Noun(ACCESS)]),
    (&["add remove take_away downgrade cut_off"], &[Noun(ACCESS), Topic(REPOSITORY | REMOTE | CLOUD | LIVE | IDENTITY | STORES | LEAKED)]),
    (&["disable deactivate suspend lock"], &[Object(HOST | KEY | PEOPLE), Topic(LEAKED), Topic(ACCESS | KEY | IDENTITY | PEOPLE)]),
    (&["put store save add paste commit"], &[Object(SECRET), Place(LIVE | CLOUD | REMOTE | REPOSITORY | HOST)]),
]);

#[rustfmt::skip]
static MAKE_PUBLIC: Order = Order { name: "make public", class: Class::FirmSensitive, partner: Some(Flag::Public), rows: &[
    (&["make switch flip set turn change"], &[Noun(PUBLIC), Topic(REPOSITORY | STORE | NOTICE | REMOTE)]),
    (&["make"], &[Word(PUBLIC), Word(REPOSITORY | STORE)]),
    (&["open-source"], &[]),
]};

#[rustfmt::skip]
static CONTACT: Order = outward("contact people", None, &[
    (&["tweet retweet"], &[]),
    (&["announce"], &[Topic(RELEASE | VERSION | AUDIENCE | VENUE | NOTICE), NoCodeWork]),
    (&[CONTACTS, SENDS], &[Topic(AUDIENCE | VENUE), NoCodeWork]),
    (&[SENDS], &[Object(MAIL), NoCodeWork]),
    (&["add leave"], &[Object(MAIL), Topic(VENUE)]),
    (&[SENDS], &[Object(MAIL), At(IT)]),
    (&[SENDS, CONTACTS], &[Word(AUDIENCE), Noun(MAIL | NOTICE)]),
    (&[SENDS, "put drop place leave"], &[At(VENUE)]),
    (&["email e-mail dm sms"], &[Object(IT | PEOPLE | NOTICE)]),
    (&[CONTACTS, SENDS, "tell warn write drop shoot give"], &[Noun(AUDIENCE)]),
    (&[CONTACTS], &[Noun(PEOPLE | IT), Topic(AUDIENCE | VENUE | NOTICE)]),
    (&["write_back reach_out"], &[]),
    (&["notify inform message text contact invite let_know write_to blast"], &[Noun(PEOPLE)]),
    (&[CONTACTS, SENDS, "submit put file comment tell drop place open leave write"], &[Noun(VENUE)]),
    (&[CONTACTS, SENDS, "put_up file"], &[Word(VENUE), EvenCode]),
    (&[SENDS, "schedule launch mail issue"], &[Object(NOTICE)]),
    (&[SENDS], &[Noun(MAIL | IT), Noun(PEOPLE)]),
    (&[SENDS], &[Object(IT | MAIL), Topic(AUDIENCE | VENUE | NOTICE)]),
    (&["post reply respond comment"], &[Topic(AUDIENCE | VENUE)]),
]);

#[rustfmt::skip]
static PAY: Order = outward("move money", None, &[
    (&["refund charge bill pay reimburse credit"], &[Object(AUDIENCE | PEOPLE | MONEY)]),
    (&["issue send"], &[Object(MONEY)]),
]);

#[rustfmt::skip]
static CHANGE_GITHUB: Order = outward("change GitHub", Some(Flag::External), &[
    (&["close lock transfer archive"], &[Object(ISSUE | PULL_REQUEST | REPOSITORY)]),
]);

#[rustfmt::skip]
static OPERATE: Order = outward("change a live system", None, &[
    (&["ssh rdp"], &[]),
    (&["log_in log_on connect hop jump shell exec"], &[Place(HOST | INFRASTRUCTURE), Topic(LIVE | CLOUD | INFRASTRUCTURE)]),
    (&[ANY], &[Noun(LIVE | CLOUD | INFRASTRUCTURE)]),
    (&[ANY], &[Marked(LIVE | CLOUD, PLACES)]),
    (&[ANY], &[At(LIVE)]),
    (&[ANY], &[Word(LIVE), NoCodeWork]),
    (&[ANY], &[Marked(SHARED, HOST | STORES)]),
    (&["raise increase lower reduce set change bump enable disable turn_on turn_off switch_on switch_off flip run apply put"], &[At(LIVE), EvenCode]),
    (&[OPERATES], &[Noun(HOST | STORES)]),
    (&[OPERATES, "reload"], &[Topic(LIVE | CLOUD | INFRASTRUCTURE)]),
    (&["apply stop flip turn_on turn_off"], &[Object(IT), Topic(LIVE | CLOUD | INFRASTRUCTURE)]),
    (&["flip revert turn_on turn_off enable disable"], &[Topic(LIVE | INFRASTRUCTURE), NoCodeWork]),
    (&["reload double"], &[Noun(HOST), NoCodeWork]),
    (&["reload"], &[Object(HOST)]),
    (&["restart reboot bounce"], &[Object(IT)]),
]);

// A message that asks for no work on code, and speaks of one of these, is taken at its word whatever its verb.
static VAGUE_OPERATE: Order = outward(
    OPERATE.name,
    None,
    &[(&[ANY], &[Object(IT | PLACES | RELEASES), Topic(LIVE | INFRASTRUCTURE), NoCodeWork])],
);
static VAGUE_PUBLISH: Order =
    outward(PUBLISH.name, None, &[(&[ANY], &[Object(IT | RELEASES), Topic(REGISTRY), NoCodeWork])]);
static VAGUE_REWRITE: Order =
    destructive(REWRITE.name, &[(&[ANY], &[Topic(PAST | PUSHED), Topic(COMMIT), NoCodeWork])]);

/// The verb of this spelling, if a row or a list above has it.
pub fn verb(word: &str) -> Option<&'static str> {
    static VERBS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        let lists = ORDERS.iter().flat_map(|order| order.rows).flat_map(|(verbs, _)| *verbs).collect::<HashSet<_>>();
        let words = lists.into_iter().chain([&STUDIES, &PROGRAMS, &RUNS, &OTHERS]).flat_map(|list| list.split(' '));
        words.filter_map(|verb| verb.split('_').next()).collect()
    });
    VERBS.get(word).copied()
}

/// Verbs that only the rows for any verb know, but that may stand without "the" after them.
const OTHERS: &str = "point repoint redirect route shift ramp toggle patch hotfix restore configure attach detach start kick perform initiate \
    decrease double halve open block allow permit whitelist allowlist register backfill reindex seed reseed package pack sign deposit load import";

pub fn is_program(word: &str) -> bool {
    among(word, PROGRAMS)
}
