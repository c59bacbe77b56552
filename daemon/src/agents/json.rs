//! Reads and edits an agent's JSON file, and keeps the rest of its text.

use std::borrow::Cow;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use regex::{Captures, Regex};
use serde_json::Value;

/// Stands in for the backslash of an escape that the parser would refuse.
const MARK: &str = "\x7fu";

/// JSON and no more, but for `comments`.
pub(super) fn parse(text: &str, comments: bool) -> Result<CstRootNode> {
    let options = ParseOptions {
        allow_comments: comments,
        allow_loose_object_property_names: false,
        allow_trailing_commas: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    // The editing parser takes comments whatever it is told.
    jsonc_parser::parse_to_ast(text, &Default::default(), &options)?;
    Ok(CstRootNode::parse(text, &options)?)
}

/// JavaScript writes half a surrogate pair where it has cut a text, and the parser refuses that.
/// Every byte keeps its place.
pub(super) fn hide_surrogates(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i)\\(?:\\|ud[89ab]..\\ud[c-f]..|u(d[89a-f]..))";
        Regex::new(pattern).expect("a valid pattern")
    });
    ESCAPE.replace_all(text, |escape: &Captures| match escape.get(1) {
        Some(half) => format!("{MARK}{}", half.as_str()),
        None => escape[0].to_owned(),
    })
}

/// A JSON object. Of two equal keys in it the last counts, as in JavaScript.
pub(super) struct Document {
    root: CstRootNode,
    top: CstObject,
    has_marks: bool,
}

impl Document {
    pub fn parse(text: &str) -> Result<Self> {
        let hidden = hide_surrogates(text);
        let has_marks = hidden != text;
        ensure!(
            !(has_marks && text.contains(MARK)),
            "it has a DEL character, which sayso cannot keep"
        );
        let root = parse(&hidden, false).context("it is not valid JSON")?;
        Ok(Self { top: root.object_value().context("it is not a JSON object")?, root, has_marks })
    }

    pub fn get(&self, path: &[&str]) -> Result<Option<Value>> {
        Ok(self.property(path, false)?.and_then(|it| it.value()?.to_serde_value()))
    }

    /// Objects that are missing on the way are made.
    pub fn set(&self, path: &[&str], value: Value) -> Result<()> {
        if self.get(path)?.as_ref() != Some(&value) {
            self.property(path, true)?.context("the path is empty")?.set_value(input(value));
        }
        Ok(())
    }

    pub fn remove(&self, path: &[&str]) -> Result<()> {
        if let Some(property) = self.property(path, false)? {
            property.remove();
        }
        Ok(())
    }

    pub fn text(&self) -> String {
        let text = self.root.to_string();
        if self.has_marks { text.replace(MARK, "\\u") } else { text }
    }

    fn property(&self, path: &[&str], create: bool) -> Result<Option<CstObjectProp>> {
        let Some((key, above)) = path.split_last() else { return Ok(None) };
        let object = match (above.last(), self.property(above, create)?) {
            (None, _) => self.top.clone(),
            (Some(_), None) => return Ok(None),
            (Some(name), Some(parent)) => {
                parent.object_value().with_context(|| format!("its {name:?} is not an object"))?
            }
        };
        let mut all = object.properties().into_iter();
        let found = all.rfind(|it| it.decoded_name().as_deref() == Some(key));
        Ok(found.or_else(|| create.then(|| object.append(key, CstInputValue::Object(Vec::new())))))
    }
}

fn input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(it) => it.into(),
        Value::Number(it) => CstInputValue::Number(it.to_string()),
        Value::String(it) => it.into(),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.into_iter().map(|(key, it)| (key, input(it))).collect())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(text: &str, path: &[&str], value: &str) -> Result<String> {
        let document = Document::parse(text)?;
        document.set(path, serde_json::from_str(value)?).map(|()| document.text())
    }

    #[test]
    fn only_the_value_changes() {
        for (text, expected) in [
            (" { }\n", " {\n  \"a\": {\n    \"b\": true\n  }\n}\n"),
            (
                r#"{"z":1e999,"a":{"b":false},"y":"\ud800"}"#,
                r#"{"z":1e999,"a":{"b":true},"y":"\ud800"}"#,
            ),
            (r#"{"a":{"b":1},"a":{"b":2}}"#, r#"{"a":{"b":1},"a":{"b":true}}"#),
            (
                "{\r\n\t\"a\": {\r\n\t\t\"n\": 123456789012345678901234567890\r\n\t}\r\n}",
                "{\r\n\t\"a\": {\r\n\t\t\"n\": 123456789012345678901234567890,\r\n\t\t\"b\": true\r\n\t}\r\n}",
            ),
        ] {
            assert_eq!(set(text, &["a", "b"], "true").unwrap(), expected);
        }
    }

    #[test]
    fn what_is_in_the_way_is_named() {
        let error = |text| set(text, &["a", "b"], "true").unwrap_err().to_string();
        assert_eq!(error("{\"a\": 1,}"), "it is not valid JSON");
        assert_eq!(error("[]"), "it is not a JSON object");
        assert_eq!(error("{\"a\": []}"), "its \"a\" is not an object");
    }
}
