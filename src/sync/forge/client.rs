//! HTTP with a forge: pages, conditional requests and rate limits.

use std::{cell::Cell, io::Read, path::PathBuf, sync::Arc, time::Duration};

use http::{HeaderMap, Method, Request, Response};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use ureq::{
    Agent, Body,
    config::RedirectAuthHeaders,
    tls::{RootCerts, TlsConfig},
};

use crate::base::{
    error::{Error, ErrorKind, Result, fail},
    process::SignalGuard,
    secrets,
    store::{self, Stamp, Versioned},
    text,
    time::{Span, Time},
};

const LONGEST_CONNECT: Duration = Duration::from_secs(10);
const LONGEST_CALL: Duration = Duration::from_secs(60);
const LARGEST_ANSWER: u64 = 32 << 20;
const LARGEST_LOG: u64 = 256 << 20;
const MOST_PAGES: usize = 1000;
/// In seconds: how long to wait where a limit names no time, and at most.
const USUAL_WAIT: i64 = 60;
const LONGEST_WAIT: i64 = 86_400;
const RIGHTS: &str = "check that the token may read and write this repository's pull requests and issues";
const CACHE_SECONDS: i64 = 7 * 86_400;

/// The forge as a whole cannot be used now, so there is no point in another request.
fn outage(error: Error) -> Error {
    error.of_kind(ErrorKind::Busy)
}

pub fn rate_limit(until: Time) -> Error {
    outage(fail!("the forge's rate limit is reached, so nothing is asked before {until}").hint("wait; nothing is lost"))
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    version: Versioned,
    pub status: u16,
    etag: Option<String>,
    has_next: bool,
    /// The token is masked in it.
    body: String,
    #[serde(skip)]
    is_cached: bool,
    #[serde(skip)]
    request: String,
}

impl Answer {
    fn failure(&self) -> Error {
        let body: Value = serde_json::from_str(&self.body).unwrap_or_default();
        let details = body["errors"].as_array().into_iter().flatten().map(|error| &error["message"]);
        let said = text::list([&body["message"]].into_iter().chain(details).filter_map(Value::as_str));
        let error =
            fail!("the forge answers {} to {}: {}", self.status, self.request, text::head(&text::one_line(&said), 300));
        match self.status {
            401 => outage(error.hint(format!("it refuses the token; give {} one that is valid", secrets::FORGE_TOKEN))),
            301..=308 => error.hint("the repository has moved; give `git remote set-url origin` its new address"),
            403 => error.hint(RIGHTS).refused(),
            404 => error.hint(RIGHTS),
            502..=504 => outage(error.hint("it is unavailable, and is tried again")),
            _ => error,
        }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        if !(200..300).contains(&self.status) {
            return Err(self.failure());
        }
        serde_json::from_str(&self.body).map_err(|error| {
            fail!("the forge's answer to {} cannot be read: {error}", self.request)
                .hint("check project.forge.url and project.forge.kind with `oacp config list`")
        })
    }
}

pub struct Client {
    agent: Agent,
    token: Option<String>,
    /// With each request.
    headers: &'static [(&'static str, &'static str)],
    /// `None` where nothing is to be written.
    cache_dir: Option<PathBuf>,
    /// Given once the forge has asked for a pause.
    pub not_before: Cell<Option<Time>>,
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// When the forge wants the next request, if it has refused this one for a limit.
fn end_of_limit(status: u16, headers: &HeaderMap, body: &str, now: Time) -> Option<Time> {
    let seconds_until = |time: Time| time.seconds_since(now) + 1;
    let date = |text: &str| Time::of_unix_seconds(chrono::DateTime::parse_from_rfc2822(text).ok()?.timestamp());
    let asked = header(headers, "retry-after").and_then(|it| it.parse().ok().or(date(it).map(seconds_until)));
    let reset = header(headers, "x-ratelimit-reset").and_then(|it| Time::of_unix_seconds(it.parse().ok()?));
    let seconds = match status {
        403 | 429 | 503 if asked.is_some() => asked,
        403 | 429 if header(headers, "x-ratelimit-remaining") == Some("0") => reset.map(seconds_until),
        // So does GraphQL say it.
        200 if body.starts_with("{\"errors\"") && body.contains("RATE_LIMIT") => asked.or(reset.map(seconds_until)),
        403 if body.contains("rate limit") => None,
        429 => None,
        _ => return None,
    };
    Some(now + Span::of_seconds(seconds.unwrap_or(USUAL_WAIT).clamp(1, LONGEST_WAIT)))
}

impl Client {
    pub fn new(token: Option<String>, headers: &'static [(&str, &str)], cache_dir: Option<PathBuf>) -> Self {
        #[expect(deprecated, reason = "ring lacks post-quantum algorithms, but is far smaller than the other provider")]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .http_status_as_error(false)
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .user_agent(concat!("oacp/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(Some(LONGEST_CONNECT))
            .timeout_global(Some(LONGEST_CALL));
        Self { agent: config.build().into(), token, headers, cache_dir, not_before: Cell::new(None) }
    }

    fn start(&self, method: &Method, url: &str, etag: Option<&str>, body: Option<&Value>) -> Result<Response<Body>> {
        if SignalGuard::was_signalled() {
            return Err(fail!("it was stopped").of_kind(ErrorKind::Stopped));
        }
        if let Some(until) = self.not_before.get() {
            return Err(rate_limit(until));
        }
        let mut request = Request::builder().method(method).uri(url);
        for (name, value) in self.headers.iter().copied().chain(etag.map(|etag| ("if-none-match", etag))) {
            request = request.header(name, value);
        }
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let invalid = |error| fail!("{url} cannot be asked: {error}");
        let response = match body {
            // A client follows some redirects of a write with a GET, whose answer would pass for success.
            Some(body) => {
                let request = request.header("content-type", "application/json").body(body.to_string());
                self.agent.run(self.agent.configure_request(request.map_err(invalid)?).max_redirects(0).build())
            }
            None => self.agent.run(request.body(()).map_err(invalid)?),
        };
        response.map_err(|error| outage(fail!("the forge cannot be reached at {url}: {error}")))
    }

    fn obey_limit(&self, response: &Response<Body>, body: &str) -> Result<()> {
        self.not_before.set(end_of_limit(response.status().as_u16(), response.headers(), body, Time::now()));
        self.not_before.get().map_or(Ok(()), |until| Err(rate_limit(until)))
    }

    fn exchange(&self, method: Method, url: &str, etag: Option<&str>, body: Option<&Value>) -> Result<Answer> {
        let mut response = self.start(&method, url, etag, body)?;
        let bytes = response.body_mut().with_config().limit(LARGEST_ANSWER).read_to_vec();
        let bytes = bytes.map_err(|error| outage(fail!("the connection to the forge has failed at {url}: {error}")))?;
        let mut body = String::from_utf8_lossy(&bytes).into_owned();
        if let Some(token) = &self.token {
            body = body.replace(token, secrets::MASK);
        }
        self.obey_limit(&response, &body)?;
        Ok(Answer {
            version: Versioned,
            status: response.status().as_u16(),
            etag: header(response.headers(), "etag").map(String::from),
            has_next: header(response.headers(), "link").is_some_and(|links| links.contains("rel=\"next\"")),
            body,
            is_cached: false,
            request: format!("{method} {url}"),
        })
    }

    pub fn send(&self, method: Method, url: &str, body: &Value) -> Result<Answer> {
        self.exchange(method, url, None, Some(body))
    }

    /// An answer that has not changed is not sent again, and GitHub does not count it.
    pub fn get(&self, url: &str) -> Result<Answer> {
        let path = self.cache_dir.as_ref().map(|folder| folder.join(&store::sha256(url.as_bytes())[..32]));
        // One that is damaged only costs a request.
        let cached: Option<Answer> = path.as_ref().and_then(|path| store::load(path).ok()?);
        let answer = self.exchange(Method::GET, url, cached.as_ref().and_then(|it| it.etag.as_deref()), None)?;
        match (cached, path) {
            (Some(cached), _) if answer.status == 304 => {
                return Ok(Answer { is_cached: true, request: answer.request, ..cached });
            }
            (_, Some(path)) if answer.status == 200 && answer.etag.is_some() => {
                if let Err(error) = store::replace_lazily(&path, serde_json::json!(answer).to_string().as_bytes()) {
                    log::info!("the forge's answer is not kept: {error}");
                }
            }
            _ => {}
        }
        Ok(answer)
    }

    /// Each page of a list in turn, until `has_enough` says so. `url` has a query, and `key` names the list in an object.
    pub fn pages<T: DeserializeOwned>(
        &self,
        url: &str,
        page_size: usize,
        key: Option<&str>,
        has_enough: impl Fn(&[T]) -> bool,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for page in 1..=MOST_PAGES {
            // The address in `Link` is not used, since it could lead the token to another site.
            let answer = self.get(&format!("{url}&page={page}"))?;
            let mut body: Value = answer.parse()?;
            let list = key.map_or(body.clone(), |key| body.get_mut(key).map(Value::take).unwrap_or_default());
            let list: Option<Vec<T>> = serde_json::from_value(list)
                .map_err(|error| fail!("the forge's answer to {} cannot be read: {error}", answer.request))?;
            let list = list.unwrap_or_default();
            // A full page stays as it is when another is added after it.
            let may_have_next = answer.has_next || (answer.is_cached && list.len() >= page_size);
            items.extend(list);
            if !may_have_next || has_enough(&items) {
                return Ok(items);
            }
        }
        Err(fail!("the forge's list at {url} has more than {MOST_PAGES} pages"))
    }

    /// The end of a long text. `None` if the forge does not give it.
    pub fn tail(&self, url: &str, bytes: usize) -> Result<Option<String>> {
        // It may lie on another host, which this machine cannot reach.
        let Ok(response) = self.start(&Method::GET, url, None, None) else { return Ok(None) };
        self.obey_limit(&response, "")?;
        if !response.status().is_success() {
            return Ok(None);
        }
        let mut reader = response.into_body().into_reader().take(LARGEST_LOG);
        let mut end = Vec::new();
        while reader.by_ref().take(1 << 20).read_to_end(&mut end).is_ok_and(|count| count > 0) {
            end.drain(..end.len().saturating_sub(2 * bytes));
        }
        Ok(Some(text::tail(&secrets::mask(&String::from_utf8_lossy(&end)), bytes).into()))
    }

    /// Those of old pull requests would otherwise stay for good.
    pub fn forget_old_answers(&self, now: Time) -> Result<()> {
        let Some(folder) = &self.cache_dir else { return Ok(()) };
        for file in store::list(folder)? {
            let path = file.path(folder);
            if Stamp::of(&path).is_some_and(|stamp| now.seconds_since(stamp.modified()) > CACHE_SECONDS) {
                store::remove(&path)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_told_from_a_lack_of_rights_and_has_its_end() {
        let wait = |status, headers: &[(&'static str, &str)], body| {
            let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
            end_of_limit(status, &headers, body, Time::EPOCH).map(|end| end.seconds_since(Time::EPOCH))
        };
        assert_eq!(wait(403, &[("x-ratelimit-remaining", "7"), ("x-ratelimit-reset", "99")], "Forbidden"), None);
        assert_eq!(wait(403, &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "99")], ""), Some(100));
        assert_eq!(wait(403, &[], "You have exceeded a secondary rate limit"), Some(60));
        assert_eq!(wait(429, &[("retry-after", "5")], ""), Some(5));
        assert_eq!(wait(503, &[("retry-after", "Thu, 01 Jan 1970 00:00:09 GMT")], ""), Some(10));
    }
}
