//! All in which the forges differ.

use serde::{Deserialize, de::DeserializeOwned};

use super::{
    client::Client,
    site::Site,
    types::{Edited, Failure, Issue, Labelling, Pull, or_default},
};
use crate::base::{error::Result, git::CommitId};

/// The API of one repository.
pub struct Endpoints {
    pub client: Client,
    pub site: Site,
    /// That of the site's whole API.
    pub root: String,
    /// The parameter that sets a page's size, and the largest.
    pub paging: (&'static str, usize),
}

impl Endpoints {
    pub fn url(&self, path: &str) -> String {
        format!("{}/repos/{}{path}", self.root, self.site.repository)
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.client.get(&self.url(path))?.parse()
    }

    pub fn list_until<T: DeserializeOwned>(
        &self,
        path: &str,
        key: Option<&str>,
        has_enough: impl Fn(&[T]) -> bool,
    ) -> Result<Vec<T>> {
        let (parameter, size) = self.paging;
        let url = format!("{}{}{parameter}={size}", self.url(path), if path.contains('?') { '&' } else { '?' });
        self.client.pages(&url, size, key, has_enough)
    }

    pub fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        self.list_until(path, None, |_| false)
    }

    /// Of the newest status of each context.
    pub fn failed_statuses(&self, commit: &CommitId) -> Result<Vec<Failure>> {
        #[derive(Deserialize)]
        struct Status {
            id: u64,
            #[serde(alias = "status")]
            state: String,
            context: String,
            #[serde(default, deserialize_with = "or_default")]
            description: String,
        }
        let statuses: Vec<Status> =
            self.list_until(&format!("/commits/{commit}/status"), Some("statuses"), |_| false)?;
        let failure = |status: Status| Failure {
            key: format!("status {commit:.12} {}", status.id),
            name: status.context,
            words: status.description,
            job: None,
        };
        Ok(statuses.into_iter().filter(|status| matches!(&*status.state, "failure" | "error")).map(failure).collect())
    }
}

pub trait Dialect {
    fn headers(&self) -> &'static [(&'static str, &'static str)];

    /// The parameter that sets a page's size, and the largest.
    fn paging(&self) -> (&'static str, usize);

    /// The state of a review that asks for changes.
    fn changes_requested(&self) -> &'static str;

    /// More of a query, which narrows a list to the pull requests of one branch, or to what is no pull request.
    fn only_of_branch(&self, site: &Site, branch: &str) -> String;
    fn only_issues(&self) -> &'static str;

    fn branch_of<'a>(&self, pull: &'a Pull) -> &'a str;

    fn set_draft(&self, api: &Endpoints, pull: &Pull, is_draft: bool) -> Result<()>;

    fn failures(&self, api: &Endpoints, commit: &CommitId) -> Result<Vec<Failure>>;

    fn labelling(&self, api: &Endpoints, issue: &Issue, label: &str) -> Result<Option<Labelling>>;

    fn edited(&self, api: &Endpoints, issue: &Issue, labelling: &Labelling) -> Result<Edited>;
}

pub fn in_query(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
}
