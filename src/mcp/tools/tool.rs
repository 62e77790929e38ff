//! A tool is its arguments, named like the command's flags, and the request that they make. A type's doc comment is
//! the tool's description.
use rmcp::model::{Tool as Listed, ToolAnnotations};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{access::Access, error::Result, mcp::caller::Caller, ops::Operation, time::Span, workspace::Agent, yaml};

pub struct Tool {
    pub listed: Listed,
    pub call: fn(&Caller, &Value) -> Result<Value>,
}

pub trait Arguments: DeserializeOwned + JsonSchema + 'static {
    type Request: Operation<Report: Serialize + JsonSchema>;

    fn request(self, agent: &Agent) -> Result<Self::Request>;

    fn tool(name: &'static str) -> Tool {
        let mut schema = schemars::schema_for!(Self);
        let [description, _] = ["description", "title"].map(|key| schema.remove(key).unwrap_or_default());
        let description = description.as_str().unwrap_or_default().replace('\n', " ");
        schema.ensure_object().entry("properties").or_insert(json!({}));
        let read_only = Self::Request::ACCESS == Access::Read;
        let annotations = ToolAnnotations::new().read_only(read_only).destructive(false).open_world(false);
        let mut settings = SchemaSettings::draft2020_12().for_serialize();
        settings.inline_subschemas = true;
        let mut output =
            settings.into_generator().into_root_schema_for::<Answer<<Self::Request as Operation>::Report>>();
        output.remove("title");
        output.insert("type".into(), "object".into());
        let listed = Listed::new(name, description, schema.ensure_object().clone())
            .with_raw_output_schema(output.ensure_object().clone().into());
        Tool {
            listed: listed.annotate(annotations),
            call: |caller, arguments| {
                Ok(yaml::value(&caller.run(yaml::typed::<Self>(arguments)?.request(caller.agent)?)?))
            },
        }
    }
}

// Every form of a tool's structured content. Each may also have `warnings`. (A doc comment would describe each schema.)
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Answer<T> {
    Report(T),
    Nothing { nothing: String },
    Failure { error: String, hint: Option<String> },
}

/// Declares the arguments of tools. One that is misspelt is an error, not a default.
macro_rules! arguments {
    ($($item:item)+) => { $(#[derive(serde::Deserialize, schemars::JsonSchema)] #[serde(deny_unknown_fields)] $item)+ };
}
pub(super) use arguments;

pub fn span(typed: Option<String>) -> Result<Option<Span>> {
    typed.map(|span| span.parse()).transpose()
}
