//! Whatever schema a type has, its tool is one that every host accepts.

use std::collections::BTreeSet;

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::support::*;

/// The rules of `docs/use/mcp-hosts.md`.
fn assert_accepted(tool: &Value) {
    let (name, schema) = (text(&tool["name"]), &tool["inputSchema"]);
    assert!((1..=1_024).contains(&text(&tool["description"]).chars().count()), "{name}");
    assert!(schema.to_string().len() <= 20_000, "{name}");
    assert!(
        jsonschema::draft7::meta::is_valid(schema) && jsonschema::draft202012::meta::is_valid(schema),
        "{name}"
    );
    assert_eq!(schema["type"], "object", "{name}");
    let plain = regex::Regex::new("^[A-Za-z_][A-Za-z0-9_]{0,63}$").unwrap();
    assert!(
        schema["properties"].as_object().unwrap().keys().all(|key| plain.is_match(key)),
        "{name}: {schema}"
    );
    assert_part_accepted(schema, name);
}

fn assert_part_accepted(schema: &Value, at: &str) {
    let keywords = schema.as_object().unwrap_or_else(|| panic!("{at} is {schema}"));
    if let Some(options) = schema.get("anyOf") {
        assert_eq!(keywords.len(), 1, "{at} has something beside anyOf");
        return list(options).iter().for_each(|option| assert_part_accepted(option, at));
    }
    let own: &[&str] = match schema["type"].as_str() {
        Some("object") => &["properties", "required"],
        Some("array") => &["items", "minItems", "maxItems"],
        Some("string") => &["enum", "format", "minLength", "maxLength"],
        Some("number" | "integer") => &["minimum", "maximum"],
        Some("boolean") => &[],
        _ => panic!("{at} has no one type: {schema}"),
    };
    let is_known =
        |keyword: &String| own.iter().chain(&["type", "description"]).any(|known| known == keyword);
    assert!(keywords.keys().all(is_known), "{at}: {schema}");
    assert!(schema.get("format").is_none_or(|format| format == "date-time"), "{at}");
    assert!(schema.get("description").is_none_or(|words| text(words).chars().count() <= 1_024), "{at}");
    if let Some(values) = schema.get("enum") {
        let words: BTreeSet<_> = list(values).iter().map(text).filter(|word| !word.is_empty()).collect();
        assert!(!words.is_empty() && words.len() == list(values).len(), "{at}: {values}");
    }
    for name in schema.get("required").map_or(&[][..], list) {
        assert!(
            schema["properties"].get(text(name)).is_some(),
            "{at} requires {name}, which it does not list"
        );
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        assert_part_accepted(property, &format!("{at}.{name}"));
    }
    if schema["type"] == "array" {
        assert_part_accepted(&schema["items"], &format!("{at}[]"));
    }
}

/// Makes schemas, each with a value that fits it.
struct Author {
    random: StdRng,
    is_draft_7: bool,
    definitions: Vec<Value>,
}

impl Author {
    fn root(seed: u64) -> (Value, Value) {
        let mut author = Self {
            random: StdRng::seed_from_u64(seed),
            is_draft_7: seed.is_multiple_of(2),
            definitions: Vec::new(),
        };
        let (part, value) = if seed.is_multiple_of(3) { author.part(4) } else { author.object(4) };
        let mut root = if part.is_object() { part } else { json!({}) };
        root["definitions"] =
            author.definitions.into_iter().enumerate().map(|(n, part)| (n.to_string(), part)).collect();
        if author.is_draft_7 {
            root["$schema"] = "http://json-schema.org/draft-07/schema#".into();
        }
        (root, value)
    }

    fn part(&mut self, depth: usize) -> (Value, Value) {
        match self.random.random_range(0..if depth == 0 { 1 } else { 10 }) {
            0..=2 => self.leaf(),
            3 | 4 => self.object(depth),
            5 => {
                let (items, item) = self.part(depth - 1);
                let has_own_items = items["type"] == "array" && items.get("items").is_some();
                let value = if item.is_array() && !has_own_items { json!([]) } else { json!([item]) };
                (json!({"type": "array", "items": items, "uniqueItems": true, "maxItems": 9}), value)
            }
            6 => {
                let [(first, one), (second, other)] = [self.leaf(), self.leaf()];
                let keyword = if self.is_draft_7 { "items" } else { "prefixItems" };
                let values = Vec::from_iter([one, other].into_iter().take_while(|value| !value.is_array()));
                (json!({"type": "array", keyword: [first, second]}), values.into())
            }
            7 => {
                let (part, value) = self.part(depth - 1);
                let others = [
                    json!({"type": "null"}),
                    json!(false),
                    json!({"const": "other"}),
                    json!({"type": "integer"}),
                ];
                let other = others.choose(&mut self.random).unwrap();
                (json!({"anyOf": [other, part], "description": "long ".repeat(300), "default": value}), value)
            }
            8 => {
                let (part, value) = self.part(depth - 1);
                (json!({"allOf": [part, true], "not": {"const": "never"}, "if": true, "then": {}}), value)
            }
            _ => {
                let (part, value) = self.part(depth - 1);
                self.definitions.push(part);
                (json!({"$ref": format!("#/definitions/{}", self.definitions.len() - 1)}), value)
            }
        }
    }

    fn object(&mut self, depth: usize) -> (Value, Value) {
        let names =
            ["a", "b_2", "type", "input", "required", "wait", "$ref", "first name", "größe", "x-y", ""];
        let names = if self.random.random_bool(0.7) { &names[..5] } else { &names };
        let (mut properties, mut value) =
            (json!({"never": false, "again": {"$ref": "#"}}), json!({"unlisted": 1}));
        for name in Vec::from_iter(names.sample(&mut self.random, 3)) {
            (properties[name], value[name]) = self.part(depth - 1);
        }
        let required = Vec::from_iter(value.as_object().unwrap().keys());
        let schema = match self.random.random_range(0..4) {
            0 => json!({"properties": properties}),
            1 => {
                json!({"oneOf": [{"properties": properties, "required": required}, {"required": ["other"]}]})
            }
            2 => json!({"allOf": [{"type": "object", "properties": properties}, {"required": required}]}),
            _ => {
                json!({"type": "object", "properties": properties, "additionalProperties": {"type": "integer"}})
            }
        };
        (schema, value)
    }

    fn leaf(&mut self) -> (Value, Value) {
        let leaves = [
            (json!(true), json!("5")),
            (json!({}), json!({"deep": [[1]]})),
            (json!({"type": "array"}), json!([1, "a"])),
            (json!({"type": "object", "additionalProperties": false}), json!({})),
            (json!({"type": ["integer", "string", "null"]}), json!("12")),
            (json!({"type": "integer", "exclusiveMinimum": 0, "multipleOf": 2, "format": "int32"}), json!(4)),
            (json!({"type": "number", "minimum": -1.5, "examples": [1]}), json!(0.5)),
            (json!({"type": "string", "format": "email", "pattern": "@", "maxLength": 9.0}), json!("a@b.c")),
            (json!({"type": "string", "format": "date-time"}), json!("2030-01-31T09:00:00Z")),
            (json!({"enum": ["", "a", 1, null]}), json!("")),
            (json!({"enum": ["true", "a", "a"]}), json!("true")),
            (json!({"const": false}), json!(false)),
        ];
        leaves.choose(&mut self.random).unwrap().clone()
    }
}

#[tokio::test]
async fn every_host_accepts_the_tool_of_any_schema_and_a_valid_input_gets_through_it_unchanged() {
    let world = World::new().await;
    let cases: Vec<_> = (0..200).map(|seed| (format!("type_{seed}"), Author::root(seed))).collect();
    for (name, (schema, _)) in &cases {
        world
            .define(name, json!({"tool": true, "inputSchema": schema, "description": "words ".repeat(300)}))
            .await;
    }
    let tools = world.root.tools("").await;
    list(&tools).iter().chain(list(&world.tools("?brief=true").await)).for_each(assert_accepted);

    for (name, (schema, input)) in cases {
        let tool = format!("run_{name}");
        let listed = &list(&tools).iter().find(|listed| listed["name"] == tool).unwrap()["inputSchema"];
        let names = Vec::from_iter(listed["properties"].as_object().unwrap().keys());
        let wrapper = ["input", "jobInput"]
            .into_iter()
            .find(|wrapper| names == [wrapper, "workspaceId", "idempotencyKey", "wait"]);
        let is_wrapped = wrapper.is_some();
        // A tool whose schema allows anything takes any arguments, which make an object.
        let allows_anything =
            [json!(null), json!({}), json!(0.5)].iter().all(|any| jsonschema::is_valid(&schema, any));
        let input =
            if allows_anything && !is_wrapped && !input.is_object() { json!({"any": input}) } else { input };
        let mut arguments = wrapper.map_or_else(|| input.clone(), |wrapper| json!({wrapper: input}));
        assert!(jsonschema::is_valid(listed, &arguments), "{arguments} does not fit {listed}, from {schema}");

        if arguments.get("wait").is_none() {
            arguments["wait"] = 0.into();
            assert_eq!(world.tool(&tool, arguments).await.unwrap()["input"], input, "{schema}");
        }
    }
}

#[tokio::test]
async fn a_schema_that_is_huge_or_expands_without_end_is_listed_in_a_bounded_size() {
    let world = World::new().await;
    let with_properties = |count: usize, each: Value| json!({"type": "object", "properties": Value::from_iter((0..count).map(|n| (format!("p{n}"), each.clone())))});
    let level = |n: usize| {
        (
            n.to_string(),
            with_properties(if n < 12 { 10 } else { 0 }, json!({"$ref": format!("#/$defs/{}", n + 1)})),
        )
    };
    let schemas = [
        with_properties(5_000, json!({})),
        with_properties(30, with_properties(30, json!({"description": "words ".repeat(100)}))),
        with_properties(1, json!({"enum": Vec::from_iter((0..290).map(|n| format!("{n:0>150}")))})),
        json!({"$ref": "#/$defs/0", "$defs": Value::from_iter((0..=12).map(level))}),
    ];
    for (index, schema) in schemas.iter().enumerate() {
        world.define(&format!("large_{index}"), json!({"tool": true, "inputSchema": schema})).await;
    }
    list(&world.tools("?tools=run").await).iter().for_each(assert_accepted);
}
