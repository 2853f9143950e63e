//! The arguments of Jobdock's own tools as the brief list gives them. The others are still understood.

use super::shape::{Shape, Variant};

/// The arguments whose names do not say enough. The others lose their descriptions.
const EXPLAINED: [&str; 15] = [
    "after",
    "as",
    "content",
    "cron",
    "fields",
    "groupBy",
    "headerRow",
    "q",
    "requiresApproval",
    "requiresRelease",
    "result",
    "select",
    "source",
    "status",
    "value",
];

/// Left out where they stand inside another argument, such as a batch's item.
const SELDOM_NESTED: [&str; 11] = [
    "concurrencyKey",
    "dedupe",
    "inferredName",
    "inferredType",
    "maxAttempts",
    "metadata",
    "occurrence",
    "priority",
    "rateKey",
    "startBy",
    "timeoutSeconds",
];

pub fn shortened(mut arguments: Variant) -> Variant {
    for (name, argument) in &mut arguments.properties {
        shorten(argument, EXPLAINED.contains(&&**name));
    }
    arguments
}

fn shorten(shape: &mut Shape, is_explained: bool) {
    shape.description.take_if(|_| !is_explained);
    for variant in shape.variants.values_mut() {
        // A model would not reach a higher maximum.
        variant.rules.retain(|keyword, rule| {
            rule == "date-time" || (keyword == "maximum" && rule.as_f64() <= Some(1_000.0))
        });
        variant.properties.retain(|name, _| !SELDOM_NESTED.contains(&&**name));
        for (name, property) in &mut variant.properties {
            shorten(property, EXPLAINED.contains(&&**name));
        }
        variant.items.iter_mut().for_each(|items| shorten(items, false));
    }
}
