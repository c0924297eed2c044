//! Compiles and runs the Rust in the manual, and holds its configuration reference to the code.

#[cfg(doctest)]
#[doc = include_str!("../../../docs/agents.md")]
#[doc = include_str!("../../../docs/controls.md")]
#[doc = include_str!("../../../docs/embedding.md")]
#[doc = include_str!("../../../docs/questions.md")]
#[doc = include_str!("../../../docs/replies.md")]
#[doc = include_str!("../../../docs/store.md")]
#[doc = include_str!("../../../docs/tasks.md")]
#[doc = include_str!("../../../docs/watchdog.md")]
struct Pages;

#[cfg(test)]
mod tests {
    const PAGE: &str = include_str!("../../../docs/configuration.md");

    #[test]
    fn the_reference_has_every_key_and_no_other() {
        let rows = PAGE.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
        let mut listed: Vec<_> = rows.map(|key| key.replace("<name>", "*")).collect();
        let mut read: Vec<_> = queue_config::keys().collect();
        listed.sort();
        read.sort();
        assert_eq!(listed, read);
    }

    #[test]
    fn its_example_loads() {
        let example = PAGE.split("```").nth(1).unwrap().trim_start_matches("json5");
        assert_eq!(queue_config::parse("example", example).unwrap().settings.lane_cap("indexing"), 2);
    }
}
