"""GitHub's own description of its REST API, against which the fake's requests and answers are held."""

import json
import re

from openapi_schema_validator import OAS30Validator

SAMPLES = {"date-time": "2026-01-01T00:00:00Z", "uri": "https://example.invalid/", "email": "someone@example.invalid"}


class Description:
    def __init__(self, path):
        self.whole = json.loads(path.read_text())

    def resolved(self, node):
        while "$ref" in node:
            reference, node = node["$ref"], self.whole
            for part in reference.split("/")[1:]:
                node = node[part]
        return node

    def validate(self, value, schema):
        OAS30Validator({**schema, "components": self.whole["components"]}).validate(value)

    def check_request(self, method, template, query, body):
        operation = self.whole["paths"][template][method.lower()]
        parameters = {each["name"]: each for each in map(self.resolved, operation.get("parameters", [])) if each["in"] == "query"}
        for name, value in query.items():
            schema = parameters[name]["schema"]
            self.validate(int(value) if schema.get("type") == "integer" else value, schema)
        if "requestBody" in operation:
            schema = self.resolved(operation["requestBody"]["content"]["application/json"]["schema"])
            assert set(body) <= set(schema["properties"]), (
                f"{method} {template} has no field {set(body) - set(schema['properties'])}"
            )
            self.validate(body, schema)

    def answer(self, method, template, status, facts):
        """The facts, and a sample of all else that the answer must have."""
        response = self.resolved(self.whole["paths"][template][method.lower()]["responses"][str(status)])
        if "content" not in response:
            return None
        schema = response["content"]["application/json"]["schema"]
        whole = self.filled(schema, facts)
        self.validate(whole, schema)
        return whole

    def filled(self, schema, facts=...):
        schema = self.resolved(schema)
        if facts is None or (facts is ... and schema.get("nullable") and "allOf" not in schema):
            return None
        if choices := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
            return self.filled(self.choice(choices, facts), facts)
        if "properties" in schema:
            facts = {} if facts is ... else facts
            names = [*schema.get("required", []), *facts]
            # The description requires a few fields that it does not describe.
            described = {name: {"nullable": True} for name in schema.get("required", [])} | schema["properties"]
            return {name: self.filled(described[name], facts.get(name, ...)) for name in names}
        if schema.get("type") == "array":
            return [self.filled(schema["items"], each) for each in ([] if facts is ... else facts)]
        if facts is not ...:
            return facts
        sample = {"integer": 1, "number": 1, "boolean": False, "object": {}, "string": SAMPLES.get(schema.get("format"), "")}
        return schema.get("enum", [sample.get(schema.get("type"))])[0]

    def choice(self, choices, facts):
        if not isinstance(facts, dict):
            return choices[0]
        fitting = [each for each in choices if set(facts) <= set(self.resolved(each).get("properties", []))]
        named = [each for each in fitting if facts.get("event", "?") in each.get("$ref", "")]
        return (named or fitting)[0]


def match(template, path):
    """The values of the template's parameters, or None."""
    found = re.fullmatch(re.sub(r"\{\w+\}", "([^/]+)", template), path)
    return found and found.groups()
