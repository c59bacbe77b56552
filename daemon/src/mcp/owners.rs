//! Which server a resource or a task has come from.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use super::{json::Object, locked, upstream::Upstream};

/// How many of the latest tasks the gateway can find the server of.
const TASKS: usize = 10_000;

#[derive(Default)]
pub struct Owners {
    pub resources: Mutex<HashMap<String, Arc<Upstream>>>,
    pub templates: Mutex<HashMap<String, Arc<Upstream>>>,
    pub tasks: Mutex<VecDeque<(String, Arc<Upstream>)>>,
}

impl Owners {
    /// Notes the task that a tool's result names, in either era's shape.
    pub fn note_task(&self, upstream: &Arc<Upstream>, result: &Object) {
        if let Some(id) = result.text("taskId").or_else(|| result.child("task").text("taskId")) {
            let mut tasks = locked(&self.tasks);
            tasks.truncate(TASKS);
            tasks.push_front((id, upstream.clone()));
        }
    }

    pub fn of_task(&self, named: &Object) -> Option<Arc<Upstream>> {
        let id = named.text("taskId")?;
        locked(&self.tasks).iter().find(|(known, _)| *known == id).map(|(_, owner)| owner.clone())
    }

    /// Who listed `uri`, or else the template that shares the longest start with it.
    pub fn of(&self, uri: &str) -> Option<Arc<Upstream>> {
        let templates = locked(&self.templates);
        let listed = locked(&self.resources).get(uri).or(templates.get(uri)).cloned();
        listed.or_else(|| {
            let stems = templates.iter().filter_map(|(template, upstream)| {
                let stem = template.split('{').next().filter(|stem| uri.starts_with(stem))?;
                Some((stem.len(), upstream))
            });
            let best = stems.max_by(|a, b| a.0.cmp(&b.0).then(b.1.alias.cmp(&a.1.alias)));
            best.map(|(_, upstream)| upstream.clone())
        })
    }
}
