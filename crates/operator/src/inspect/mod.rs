//! The inspection API: read-only GraphQL, on loopback only. It is reached by port-forward, so RBAC decides who may.

mod credential;
mod schema;
mod size_limit;

use std::{net::IpAddr, sync::Arc};

use async_graphql::{EmptyMutation, EmptySubscription};
use http::{Method, StatusCode, header, request::Parts, uri::Authority};
use hyper::body::Incoming;
use podusher_webhook::{Refusal, Reply, read_body, reply, serve_plain};
use tokio::{net::TcpListener, runtime::Handle, sync::Mutex};

use self::schema::{Query, Scope};
pub use self::{credential::Credential, schema::Inspected};

const MAX_BODY: usize = 8 << 10;
const MAX_DEPTH: usize = 10;
const MAX_COMPLEXITY: usize = 200;
const MAX_DIRECTIVES_PER_FIELD: usize = 4;
/// Spreads within spreads multiply, before any other limit is checked.
const MAX_SPREADS: usize = 16;

type Schema = async_graphql::Schema<Query, EmptyMutation, EmptySubscription>;

pub fn schema() -> Schema {
    Schema::build(Query, EmptyMutation, EmptySubscription)
        .limit_depth(MAX_DEPTH)
        .limit_complexity(MAX_COMPLEXITY)
        .limit_directives(MAX_DIRECTIVES_PER_FIELD)
        .extension(size_limit::SizeLimit)
        .finish()
}

struct Server {
    schema: Schema,
    inspected: Arc<Inspected>,
    credential: Credential,
    /// One query runs at a time, which bounds the memory of them all.
    turn: Mutex<()>,
}

pub async fn serve(listener: TcpListener, inspected: Inspected, credential: Credential) {
    let server = Arc::new(Server {
        schema: schema(),
        inspected: Arc::new(inspected),
        credential,
        turn: Mutex::default(),
    });
    serve_plain(listener, move |request| {
        let server = server.clone();
        async move { server.answer(request).await.unwrap_or_else(Refusal::into_reply) }
    })
    .await;
}

impl Server {
    async fn answer(&self, request: http::Request<Incoming>) -> Result<Reply, Refusal> {
        let (head, body) = request.into_parts();
        check(&head)?;
        self.credential.check(&head.headers).await?;
        let query = parse(&read_body(body, MAX_BODY).await?)?;
        let _turn = self.turn.lock().await;
        let run = self.schema.execute(query.data(Scope::new(self.inspected.clone())));
        // No resolver ever yields, so a large query would hold up a thread that serves reviews.
        let response = tokio::task::block_in_place(|| Handle::current().block_on(run));
        encode(&response)
    }
}

/// A web page can reach a forwarded port too, but not with this content type under a local name.
fn check(head: &Parts) -> Result<(), Refusal> {
    let is_graphql = head.method == Method::POST && head.uri.path() == "/graphql";
    let is_json = header_text(head, &header::CONTENT_TYPE).starts_with("application/json");
    if is_graphql && is_json && is_local(header_text(head, &header::HOST)) {
        return Ok(());
    }
    Err(Refusal::bad_request("POST application/json to /graphql on localhost"))
}

fn header_text<'a>(head: &'a Parts, name: &header::HeaderName) -> &'a str {
    let Some(value) = head.headers.get(name) else { return "" };
    value.to_str().unwrap_or_default()
}

fn is_local(host_header: &str) -> bool {
    let Ok(authority) = host_header.parse::<Authority>() else {
        return false;
    };
    match authority.host().trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.is_loopback(),
        Err(_) => authority.host() == "localhost",
    }
}

fn parse(body: &[u8]) -> Result<async_graphql::Request, Refusal> {
    let request: async_graphql::Request =
        serde_json::from_slice(body).map_err(|error| Refusal::bad_request(error.to_string()))?;
    // The parser recurses on brackets, so they are counted before it runs.
    if request.query.matches("...").count() > MAX_SPREADS
        || request.query.matches(['{', '[', '(']).count() > MAX_COMPLEXITY
    {
        return Err(Refusal::bad_request("Query is too complex."));
    }
    Ok(request)
}

fn encode(response: &async_graphql::Response) -> Result<Reply, Refusal> {
    let body = serde_json::to_vec(response)
        .map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(reply(StatusCode::OK, "application/json", body))
}
