//! What a gateway on the protected side does differently, because its client may be hostile: every
//! request that reaches into a server is judged, and a server is told nothing else of the client's.

use super::consent;
use super::gateway::Gateway;
use super::json::Object;
use super::rpc::Failure;
use super::upstream::Upstream;
use crate::config::system;

/// These only read. Any other method that is not a list or a task's counts as destructive.
const READS: [&str; 4] =
    ["resources/read", "resources/subscribe", "prompts/get", "completion/complete"];
const LISTS: [&str; 4] =
    ["tools/list", "prompts/list", "resources/list", "resources/templates/list"];
/// A task comes from a call that was allowed.
const TASKS: [&str; 4] = ["tasks/get", "tasks/result", "tasks/list", "tasks/cancel"];

impl Gateway {
    /// Judges a request that is no tool call, as a call of a tool with the method's name.
    pub async fn judge(
        &self,
        upstream: &Upstream,
        method: &str,
        params: &Object,
    ) -> Result<(), Failure> {
        if !system::is_protected() || LISTS.contains(&method) || TASKS.contains(&method) {
            return Ok(());
        }
        let mut shown = params.clone();
        shown.remove("_meta");
        let args = shown
            .to_string()
            .parse()
            .map_err(|error| Failure::invalid_params(format!("{error}")))?;
        let origin = self.known_origin().ok_or_else(|| Failure::unknown_method(method))?;
        let call = origin.tool_call(upstream, method, args, !READS.contains(&method));
        let allowed = consent::request_alone(&self.daemon, call).await.and_then(consent::allowed);
        allowed.map_err(|why| Failure::invalid_request(format!("{}: {why}", consent::DENIED)))
    }
}

/// Leaves only what was judged, or what the protocol needs.
pub fn strip(method: &str, params: &mut Object) {
    let only = |all: &Object, keys: &[&str]| {
        let kept = keys.iter().filter_map(|key| Some((*key, all.get(key)?.clone())));
        kept.fold(Object::default(), |object, (key, value)| object.with(key, value))
    };
    let meta = only(&params.child("_meta"), &["progressToken"]);
    match method {
        "tools/call" => *params = only(params, &["name", "arguments", "task"]),
        _ if LISTS.contains(&method) || TASKS.contains(&method) => {
            *params = only(params, &["cursor", "taskId"]);
        }
        _ => drop(params.remove("_meta")),
    }
    if !meta.is_empty() {
        params.set("_meta", meta);
    }
}
