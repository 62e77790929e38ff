//! The tools that the server lists.

mod claims;
mod mail;
mod plan;
mod tool;
mod work;

use std::sync::LazyLock;

use serde_json::Value;

pub use self::tool::Answer;
use self::tool::{Arguments, Tool};
use super::caller::Caller;
use crate::{
    error::{Result, fail},
    text,
};

pub static ALL: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    vec![
        mail::Send::tool("send"),
        mail::Inbox::tool("inbox"),
        mail::Read::tool("read"),
        mail::Reply::tool("reply"),
        mail::Archive::tool("archive"),
        mail::Thread::tool("thread"),
        mail::Search::tool("search"),
        mail::Wait::tool("wait"),
        work::Take::tool("take"),
        work::Release::tool("release"),
        work::Done::tool("done"),
        work::TaskList::tool("task_list"),
        work::TaskShow::tool("task_show"),
        plan::TaskAdd::tool("task_add"),
        plan::TaskPlan::tool("task_plan"),
        plan::TaskCancel::tool("task_cancel"),
        plan::TaskMove::tool("task_move"),
        plan::TaskRetry::tool("task_retry"),
        plan::Check::tool("check"),
        plan::ReviewRequest::tool("review_request"),
        plan::ReviewApprove::tool("review_approve"),
        plan::ReviewChanges::tool("review_changes"),
        work::Status::tool("status"),
        work::Propose::tool("propose_event"),
        claims::ClaimAdd::tool("claim_add"),
        claims::ClaimList::tool("claim_list"),
        claims::ClaimCheck::tool("claim_check"),
        claims::ClaimRenew::tool("claim_renew"),
        claims::ClaimRelease::tool("claim_release"),
    ]
});

pub fn call(caller: &Caller, name: &str, arguments: Value) -> Result<Value> {
    let unknown = || {
        fail!("there is no tool {name:?}")
            .hint(format!("the tools are {}", text::list(ALL.iter().map(|tool| &tool.listed.name))))
    };
    (ALL.iter().find(|tool| tool.listed.name == name).ok_or_else(unknown)?.call)(caller, &arguments)
}
