//! What every request passes first: the checks of its host, origin, token and size.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{OriginalUri, Query, Request, State};
use axum::http::{HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use subtle::ConstantTimeEq;

use super::Dashboard;
use super::problem::{self, Answer, Problem};
use super::site::Site;

/// The most bytes that a request's body may have.
pub(super) const BODY_LIMIT: usize = 64 * 1024;

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src \
         'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    // With `no-referrer`, a browser would hide the origin of our own forms.
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(super) async fn guard(
    State(dashboard): State<Arc<Dashboard>>,
    OriginalUri(whole): OriginalUri,
    mut request: Request,
    next: Next,
) -> Response {
    let path = request.uri().path();
    let base = whole
        .path()
        .strip_suffix(path)
        .unwrap_or(whole.path())
        .trim_end_matches('/')
        .to_owned();
    let site = Site { dashboard, base };
    let as_json = path.starts_with("/api/") || path == "/metrics";
    let response = match check(&site, &request).map(|()| offered_token(&request)) {
        Err(problem) => problem.into_response(),
        Ok(Some(token)) if same(&token, &site.token) => sign_in(&site, &request, &whole),
        Ok(_) if !is_admitted(&site, &request) => {
            let message = "open the address that `serve` printed, or send its token as \
                `Authorization: Bearer TOKEN`";
            (
                [(header::WWW_AUTHENTICATE, "Bearer")],
                Problem::new(StatusCode::UNAUTHORIZED, message),
            )
                .into_response()
        }
        Ok(_) => {
            request.extensions_mut().insert(site.clone());
            next.run(request).await
        }
    };
    let mut response = problem::present(&site, as_json, response).await;
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
    }
    response
}

fn check(site: &Site, request: &Request) -> Answer<()> {
    let refuse = |why: &str| Err(Problem::new(StatusCode::FORBIDDEN, why));
    let host = host(request);
    // Another site can point a name of its own at this address, and is then its own origin.
    if !site
        .hosts
        .iter()
        .any(|allowed| covers(allowed, host_name(host)))
    {
        return refuse("the dashboard does not answer for this host; name it with --allow-host");
    }
    let is_ours = |origin: &str| {
        origin
            .split_once("://")
            .is_some_and(|(_, from)| from.eq_ignore_ascii_case(host))
    };
    let is_foreign =
        text(request, "sec-fetch-site").is_some_and(|from| !matches!(from, "same-origin" | "none"));
    if is_foreign || !text(request, "origin").is_none_or(is_ours) {
        return refuse(
            "requests from another site are refused; paste the address into the address bar",
        );
    }
    if site.read_only && !request.method().is_safe() {
        return refuse("this dashboard is read-only");
    }
    if text(request, "content-length")
        .and_then(|length| length.parse().ok())
        .is_some_and(|n: usize| n > BODY_LIMIT)
    {
        return Err(Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("a request may carry {BODY_LIMIT} bytes"),
        ));
    }
    // PostgreSQL would take it for a fault of ours.
    if request
        .uri()
        .path_and_query()
        .is_some_and(|target| target.as_str().contains("%00"))
    {
        return Err(Problem::invalid("an address may not hold a NUL character"));
    }
    Ok(())
}

fn is_admitted(site: &Site, request: &Request) -> bool {
    let path = request.uri().path();
    let name = cookie_name(request);
    let bearer = text(request, "authorization").and_then(|value| value.split_once(' '));
    let lines = request
        .headers()
        .get_all(header::COOKIE)
        .into_iter()
        .map(|line| String::from_utf8_lossy(line.as_bytes()));
    let has_cookie = |line: &str| {
        let mut cookies = line
            .split(';')
            .filter_map(|cookie| cookie.trim().split_once('='));
        cookies.any(|(key, value)| key == name && same(value, &site.cookie))
    };
    path == "/health"
        || path.starts_with("/assets/")
        || bearer.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer") && same(token, &site.token)
        })
        || lines.into_iter().any(|line| has_cookie(&line))
}

fn offered_token(request: &Request) -> Option<String> {
    let Query(pairs) = Query::<Vec<(String, String)>>::try_from_uri(request.uri()).ok()?;
    pairs
        .into_iter()
        .find(|(name, _)| name == "token" && request.method() == Method::GET)
        .map(|(_, token)| token)
}

/// Sets the cookie, and takes the token out of the address bar.
fn sign_in(site: &Site, request: &Request, whole: &Uri) -> Response {
    let secure = if text(request, "x-forwarded-proto") == Some("https") {
        "; Secure"
    } else {
        ""
    };
    let cookie = format!(
        "{}={}; Path={}; HttpOnly; SameSite=Strict{secure}",
        cookie_name(request),
        site.cookie,
        site.home()
    );
    let kept: Vec<&str> = whole
        .query()
        .unwrap_or_default()
        .split('&')
        .filter(|pair| !pair.starts_with("token="))
        .collect();
    // Two slashes would lead to another host.
    let target = format!(
        "/{}?{}",
        whole.path().trim_start_matches(['/', '\\']),
        kept.join("&")
    );
    (
        [(header::SET_COOKIE, cookie)],
        Redirect::to(target.trim_end_matches('?')),
    )
        .into_response()
}

/// Named after the port, so that two dashboards on one host do not sign each other out.
fn cookie_name(request: &Request) -> String {
    let port = host(request)
        .rsplit_once(':')
        .and_then(|(_, port)| port.parse::<u16>().ok());
    format!("batch_dashboard_{}", port.unwrap_or_default())
}

fn host(request: &Request) -> &str {
    text(request, "host")
        .or(request
            .uri()
            .authority()
            .map(|authority| authority.as_str()))
        .unwrap_or_default()
}

/// A host without its port and brackets.
pub(super) fn host_name(host: &str) -> &str {
    match host.rsplit_once(':') {
        _ if host.parse::<IpAddr>().is_ok() => host,
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => host,
    }
    .trim_matches(['[', ']'])
}

fn covers(allowed: &str, name: &str) -> bool {
    let is_wildcard = allowed
        .parse()
        .is_ok_and(|address: IpAddr| address.is_unspecified());
    allowed.eq_ignore_ascii_case(name) || (is_wildcard && name.parse::<IpAddr>().is_ok())
}

/// A header that is not text counts as present and empty, so that it passes no check.
fn text<'a>(request: &'a Request, header: &str) -> Option<&'a str> {
    request
        .headers()
        .get(header)
        .map(|value| value.to_str().unwrap_or_default())
}

fn same(offered: &str, secret: &str) -> bool {
    offered.as_bytes().ct_eq(secret.as_bytes()).into()
}
