// The end-to-end tests' harness. Its types are in harness.d.mts.
export * from "../../e2e/support/jobdock.mjs";
