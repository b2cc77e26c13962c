//! The inspection API: read-only GraphQL, on loopback only. It is reached by port-forward, so RBAC decides who may.

mod schema;
mod size_limit;

use std::sync::Arc;

use async_graphql::{EmptyMutation, EmptySubscription};
use http::{Method, StatusCode, header};
use podusher_webhook::{Refusal, Reply, read_body, reply, serve_plain};
use tokio::{net::TcpListener, sync::Semaphore};

use self::schema::{Query, Scope};
use crate::operator::Operator;

const MAX_BODY: usize = 8 << 10;
const MAX_DEPTH: usize = 10;
const MAX_COMPLEXITY: usize = 200;
/// Spreads within spreads multiply, before any other limit is checked.
const MAX_SPREADS: usize = 16;

type Schema = async_graphql::Schema<Query, EmptyMutation, EmptySubscription>;

pub fn schema() -> Schema {
    Schema::build(Query, EmptyMutation, EmptySubscription)
        .limit_depth(MAX_DEPTH)
        .limit_complexity(MAX_COMPLEXITY)
        .limit_directives(4)
        .extension(size_limit::SizeLimit)
        .finish()
}

pub async fn serve(listener: TcpListener, operator: Arc<Operator>) {
    let shared = Arc::new((schema(), operator, Semaphore::new(1)));
    serve_plain(listener, move |request: http::Request<_>| {
        let shared = shared.clone();
        async move {
            let ((schema, operator, one_at_a_time), (head, body)) = (&*shared, request.into_parts());
            let answer = async {
                check(&head)?;
                let query = parse(&read_body(body, MAX_BODY).await?)?;
                let _turn = one_at_a_time.acquire().await;
                let run = schema.execute(query.data(Scope::new(operator.clone())));
                encode(&tokio::task::block_in_place(|| {
                    tokio::runtime::Handle::current().block_on(run)
                }))
            };
            answer.await.unwrap_or_else(Refusal::into_reply)
        }
    })
    .await;
}

/// A web page can reach a forwarded port too, but not with this content type under a local name.
fn check(head: &http::request::Parts) -> Result<(), Refusal> {
    let text = |name| {
        head.headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    };
    let host = text(header::HOST).parse::<http::uri::Authority>();
    let local = host.is_ok_and(|host| {
        host.host() == "localhost"
            || host
                .host()
                .trim_matches(['[', ']'])
                .parse::<std::net::IpAddr>()
                .is_ok_and(|ip| ip.is_loopback())
    });
    let proper = head.method == Method::POST
        && head.uri.path() == "/graphql"
        && text(header::CONTENT_TYPE).starts_with("application/json");
    (local && proper)
        .then_some(())
        .ok_or_else(|| Refusal::bad_request("POST application/json to /graphql on localhost"))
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
