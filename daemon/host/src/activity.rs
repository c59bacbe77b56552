//! What the activity log is told besides the audit log's lines.

use std::time::SystemTime;

use sayso_control::Call;
use sayso_proto::Digest;

#[derive(Debug, Clone, PartialEq)]
pub enum Activity {
    /// The gate has left a call to the agent. `asked` is why it raised the agent's own dialog.
    Passed { time: SystemTime, call: Box<Call>, asked: Option<String> },
    /// The agent says that the call with this [`Call::identity`] has run.
    Ran { time: SystemTime, session: String, identity: Digest },
}
