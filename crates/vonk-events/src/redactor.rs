//! Keeps secrets out of logs and pages.

use std::collections::BTreeSet;
use std::ops::Range;

use regex_lite::Regex;

use crate::escapes::spellings;
use crate::secrets::{find_secrets, is_boolean, may_name_secret, names_secret};
use crate::{Event, Properties, TaskEnd};

/// What stands in place of a secret.
pub const REDACTED: &str = "*********(redacted)";

/// A shorter secret is taken out only where it stands alone, or it would be found inside words.
const SHORTEST_ANYWHERE: usize = 6;
/// A line of a secret is a secret too, from this length.
const SHORTEST_LINE: usize = 16;
/// The properties in which Spark keeps the open scope, as JSON that viewers must be able to read.
const SCOPE_PROPERTIES: &str = "spark.rdd.scope";

/// Takes secrets out of text: those that it has learnt, and any that look like one.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    known: BTreeSet<String>,
    /// The user's own patterns, for settings and for any text.
    of_settings: Option<Regex>,
    of_text: Option<Regex>,
}

impl Redactor {
    /// A redactor with the patterns of `spark.redaction.regex` and `spark.redaction.string.regex`.
    pub fn with_patterns(of_settings: Option<Regex>, of_text: Option<Regex>) -> Self {
        Self { known: BTreeSet::new(), of_settings, of_text }
    }

    fn is_hidden(&self, name: &str, value: &str) -> bool {
        let is_asked = |own: &Regex| own.is_match(name) || own.is_match(value);
        may_name_secret(name) || self.of_settings.as_ref().is_some_and(is_asked)
    }

    /// Remembers the secrets in a setting or a local property.
    pub fn learn(&mut self, name: &str, value: &str) {
        let value = value.trim();
        if names_secret(name) || self.is_hidden(name, value) && value.len() >= SHORTEST_ANYWHERE {
            self.remember(value);
        }
        for span in find_secrets(value) {
            // In code, a comma or a bracket ends a secret. In a setting it may be part of one.
            let mut rest =
                value[span.end..].split(|c: char| c.is_whitespace() || "\"'&;@".contains(c));
            let longer = span.start..span.end + rest.next().map_or(0, str::len);
            for secret in [&value[span], &value[longer]] {
                // Of a URL's user and password, the password may also show alone.
                self.remember(secret.split_once(':').map_or(secret, |(_, password)| password));
            }
        }
    }

    /// Remembers the secrets among this process's environment variables.
    pub fn learn_environment(&mut self) {
        for (name, value) in std::env::vars_os() {
            // `PWD` is the working folder, and a short value is more likely a switch.
            if let (Some(name), Some(value)) = (name.to_str(), value.to_str())
                && name != "PWD"
                && value.len() > 3
                && names_secret(name)
            {
                self.remember(value);
            }
        }
    }

    fn remember(&mut self, secret: &str) {
        let is_count = secret.len() < 3 && secret.bytes().all(|byte| byte.is_ascii_digit());
        if !is_count && !is_boolean(secret) && !REDACTED.contains(secret) {
            self.known.extend(spellings(secret));
            // A key of many lines may be shown indented, or in part.
            let lines = secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE);
            self.known.extend(lines.map(String::from));
        }
    }

    /// `text` as it may be shown.
    pub fn text(&self, text: &str) -> String {
        let mut spans = find_secrets(text);
        for secret in &self.known {
            let found = text.match_indices(secret).map(|(start, _)| start..start + secret.len());
            spans.extend(
                found.filter(|span| secret.len() >= SHORTEST_ANYWHERE || stands_alone(text, span)),
            );
        }
        let asked = self.of_text.iter().flat_map(|own| own.find_iter(text));
        spans.extend(asked.map(|found| found.range()).filter(|span| !span.is_empty()));
        spans.sort_by_key(|span| span.start);

        let mut shown = String::new();
        let mut done = 0;
        for span in spans {
            if span.start >= done {
                shown += &text[done..span.start];
                shown += REDACTED;
            }
            done = done.max(span.end);
        }
        shown + &text[done..]
    }

    /// Settings or local properties as they may be shown. Their secrets are remembered.
    pub fn properties<'a>(
        &mut self,
        all: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Properties {
        let (scopes, all): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|(name, _)| name.starts_with(SCOPE_PROPERTIES));
        all.iter().for_each(|(name, value)| self.learn(name, value));
        let shown = all.into_iter().map(|(name, value)| {
            (
                name.into(),
                if self.is_hidden(name, value) { REDACTED.into() } else { self.text(value) },
            )
        });
        shown.chain(scopes.into_iter().map(|(name, value)| (name.into(), value.into()))).collect()
    }

    /// `event` as it may be shown. The names of scopes and RDDs are redacted where they are given.
    pub fn event(&mut self, mut event: Event) -> Event {
        if let Event::ApplicationStart { settings: all, .. }
        | Event::JobStart { properties: all, .. } = &mut event
        {
            *all = self.properties(all.iter().map(|(name, value)| (&**name, &**value)));
        }
        if let Event::ApplicationStart { name: text, .. }
        | Event::ExecutorRemoved { reason: text, .. }
        | Event::SourceLine { text, .. }
        | Event::TaskEnd { end: TaskEnd::Failed(text), .. }
        | Event::StageCompleted { failure: Some(text), .. }
        | Event::JobEnd { failure: Some(text), .. } = &mut event
        {
            *text = self.text(text);
        }
        event
    }
}

fn stands_alone(text: &str, span: &Range<usize>) -> bool {
    !text[..span.start].ends_with(char::is_alphanumeric)
        && !text[span.end..].starts_with(char::is_alphanumeric)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_known_by_their_surroundings() {
        for text in [
            "Server=db;Uid=me;pwd=h2x;",
            "Driver=x;PWD={h2x; y}",
            "https://blob/x?sv=1&sig=h2x%3D&se=2",
            "https://maps/api?key=h2x",
            "psql --password h2x --quiet",
            r#"run(["psql", "--password", "h2x"])"#,
            "Authorization: Bearer h2x",
            r#"{"Authorization": "Basic h2x"}"#,
            "jdbc:oracle:thin:scott/h2x@//db:1521",
            "sqlplus scott/h2x@orcl",
            "postgres://me:h2x@db/shop",
            "s3a://id:h2x/h2x@bucket",
            "DB_PASS=h2x ./load",
            r#"os.environ["DB_PASS"] = "h2x""#,
            "connect(user='me', password='h2x y')",
            r#".set("fs.s3a.secret.key", "h2x")"#,
            "{'apiKey': 'h2x'}",
            "login failed, password: h2x",
            r#"get(url, token="h2x")"#,
            "postgres://me:p@h2x@db/shop",
            "java -Dpwd=h2x",
            "password=u'h2x'",
            r#"password="""h2x""""#,
            "password: str = 'h2x'",
            r#"{\"password\": \"h2x\"}"#,
            "Authorization: Token h2x",
            "authorization: basic  h2x",
            "psql --password\th2x",
            "sqlplus my-user.x/h2x@10.0.0.1",
            "curl -u me:h2x https://api",
        ] {
            let shown = Redactor::default().text(text);
            assert!(!shown.contains("h2x") && shown.contains(REDACTED), "{shown}");
            assert_eq!(Redactor::default().text(&shown), shown);
        }
    }

    #[test]
    fn ordinary_text_stays() {
        for text in [
            "select * from t where key=7",
            "rdd.sortBy(key=len).map(lambda token: (token, 1))",
            r#"lines.filter(lambda token: token == "the").map(lambda t: Row(token=t))"#,
            "for token in line.split(): bypass=3; first_pass=True",
            "password = os.environ[name]",
            "/data/icons/logo@2x.png, https://example.org/a@b, me@example.org",
            "KeyError: 'password'",
            "no such file: 'icons/logo@2x.png'",
        ] {
            assert_eq!(Redactor::default().text(text), text);
        }
    }

    #[test]
    fn a_secret_is_known_however_it_is_escaped() {
        for (name, value, printed) in [
            ("a.private.key", "one\nh2x", r"'one\nh2x'"),
            ("a.private.key", "one\nh2xh2xh2xh2xh2xh2x", "  h2xh2xh2xh2xh2xh2x"),
            ("a.password", "h2x-é-y", r"b'h2x-\xc3\xa9-y'"),
            ("a.password", "h2x-é-y", r#""h2x-\u00e9-y""#),
            ("a.password", r#"it's"h2x"#, r#"'it\'s"h2x'"#),
            ("a.password", "h2x@p/x y", "h2x%40p%2Fx%20y h2x%40p/x%20y h2x%40p%2Fx+y"),
            ("spark.executorEnv.DB_PASS_PROD", "h2xh2x", "h2xh2x"),
            ("spark.db.pw", "h2x", "h2x"),
            ("a.options", "-Dpassword=ab,h2x -Dx=1", "ab,h2x"),
            ("a.options", "-Dpwd=ab)h2x", "ab)h2x"),
        ] {
            let mut redactor = Redactor::default();
            let shown = redactor.properties([(name, value)]);
            let shown = format!("{} {}", shown[name], redactor.text(printed));
            assert!(!shown.contains("h2x"), "{shown}");
        }
    }

    #[test]
    fn secrets_of_settings_are_known_anywhere() {
        let mut redactor = Redactor::default();
        let settings = [
            ("spark.executorEnv.DB_PASS", "pw"),
            ("spark.db.url", "jdbc:x://db?user=me&password=hunter2"),
            ("spark.vault.token", r"a\bcdefg"),
            ("spark.auth.secret", "false"),
            ("spark.shop.key", "id"),
            ("spark.shop.pass", "1"),
            ("spark.shop.filter", "where key=7"),
        ];
        let shown = redactor.properties(settings);
        assert_eq!(shown["spark.executorEnv.DB_PASS"], REDACTED);
        assert_eq!(shown["spark.db.url"], format!("jdbc:x://db?user=me&password={REDACTED}"));
        assert_eq!(shown["spark.shop.filter"], "where key=7");
        assert_eq!(
            redactor.text(r"f('pw', xhunter2, 'a\\bcdefg', upward, false, id, 1)"),
            format!("f('{REDACTED}', x{REDACTED}, '{REDACTED}', upward, false, id, 1)")
        );
    }
}
