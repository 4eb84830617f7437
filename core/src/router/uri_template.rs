//! Matches URIs against RFC 6570 templates.
//!
//! The RFC defines only expansion. Matching is its inverse, with these choices where that is
//! ambiguous: a variable takes as much as it can, but leaves room for an optional part that
//! follows; and query parameters may come in any order, among others that the template does not
//! name.

use alloc::{format, string::String, vec, vec::Vec};

use percent_encoding::percent_decode;

/// Bounds the table that matching builds.
const MAX_URI_LEN: usize = 64 * 1024;

#[derive(Debug)]
pub(super) struct UriTemplate(Vec<Part>);

/// What a URI gave to one variable.
#[derive(Debug)]
pub(super) struct Variable<'a> {
    pub(super) name: &'a str,
    /// One value, unless it is a list.
    pub(super) values: Vec<String>,
    /// What stood between the values.
    pub(super) separator: &'static str,
}

/// Fixed text, then a run of bytes for a variable. Literal text is a part that captures nothing.
#[derive(Debug)]
struct Part {
    lead: String,
    capture: Capture,
    /// The bytes that end the run.
    stops: Vec<u8>,
    may_be_empty: bool,
    optional: bool,
}

#[derive(Debug)]
enum Capture {
    Nothing,
    One(String),
    List(String, &'static str),
    Query(Vec<String>),
}

impl UriTemplate {
    pub(super) fn parse(template: &str) -> Result<Self, String> {
        let mut parts = Self(Vec::new());
        let mut rest = template;
        while !rest.is_empty() {
            let (literal, tail) = rest.split_at(rest.find(['{', '}']).unwrap_or(rest.len()));
            rest = if literal.is_empty() {
                let expression = tail.strip_prefix('{').and_then(|tail| tail.split_once('}'));
                let (expression, tail) = expression.ok_or("its braces do not match")?;
                parts.push_expression(expression)?;
                tail
            } else {
                parts.push(Part {
                    lead: literal.into(),
                    capture: Capture::Nothing,
                    stops: Vec::new(),
                    may_be_empty: true,
                    optional: false,
                });
                tail
            };
        }
        Ok(parts)
    }

    pub(super) fn has_variable(&self, name: &str) -> bool {
        self.0.iter().any(|part| match &part.capture {
            Capture::Nothing => false,
            Capture::One(known) | Capture::List(known, _) => known == name,
            Capture::Query(known) => known.iter().any(|known| known == name),
        })
    }

    /// How much of the template is literal text.
    pub(super) fn specificity(&self) -> usize {
        let literals = self
            .0
            .iter()
            .filter(|part| matches!(part.capture, Capture::Nothing));
        literals.map(|part| part.lead.len()).sum()
    }

    /// The variables that `uri` defines, if it matches. Time is linear in its length.
    pub(super) fn matches(&self, uri: &str) -> Option<Vec<Variable<'_>>> {
        let first = self.0.first()?;
        if uri.len() > MAX_URI_LEN || !(first.optional || uri.starts_with(&first.lead)) {
            return None;
        }
        let fits = self.fits(uri);
        let uri = uri.as_bytes();
        let mut variables = Vec::new();
        let mut at = 0;
        for (index, part) in self.0.iter().enumerate() {
            let start = at + part.lead.len();
            let ends = part.ends(uri, at).filter(|&end| fits[index + 1][end]);
            let next = self.0.get(index + 1);
            match ends.max_by_key(|&end| next.is_some_and(|next| next.starts(uri, end))) {
                Some(end) => {
                    part.capture.decode(&uri[start..end], &mut variables)?;
                    at = end;
                }
                None if part.optional => {}
                None => return None,
            }
        }
        (at == uri.len()).then_some(variables)
    }

    /// `fits[i][p]` says whether the parts from `i` on match the URI from byte `p` on.
    fn fits(&self, uri: &str) -> Vec<Vec<bool>> {
        let (bytes, len) = (uri.as_bytes(), uri.len());
        let mut fits = vec![vec![false; len + 1]; self.0.len() + 1];
        fits[self.0.len()][len] = true;
        // Whether a run of one byte or more can start here and end where the rest fits.
        let mut run = vec![false; len + 1];
        for (index, part) in self.0.iter().enumerate().rev() {
            for at in (0..=len).rev() {
                let rest = &fits[index + 1];
                run[at] = at < len && part.takes(bytes[at]) && (rest[at + 1] || run[at + 1]);
                let start = at + part.lead.len();
                let present =
                    part.starts(bytes, at) && (run[start] || (part.may_be_empty && rest[start]));
                fits[index][at] =
                    uri.is_char_boundary(at) && (present || (part.optional && rest[at]));
            }
        }
        fits
    }

    fn push_expression(&mut self, expression: &str) -> Result<(), String> {
        let is_operator = |first| "+#./;?&".contains(first);
        let names = expression.strip_prefix(is_operator).unwrap_or(expression);
        let operator = &expression[..expression.len() - names.len()];
        let several = names.contains(',');
        for (index, name) in names.split(',').enumerate() {
            let (name, exploded) = name
                .strip_suffix('*')
                .map_or((name, false), |name| (name, true));
            let is_name = |byte: u8| byte.is_ascii_alphanumeric() || b"_.%-".contains(&byte);
            if name.is_empty() || !name.bytes().all(is_name) {
                return Err(format!(
                    "`{{{expression}}}` is not an expression that can be matched"
                ));
            }
            match operator {
                "?" | "&" => self.push_query(operator, name),
                _ => self.push_variable(operator, name, index == 0, several, exploded),
            }
        }
        Ok(())
    }

    fn push_variable(
        &mut self,
        operator: &str,
        name: &str,
        first: bool,
        several: bool,
        exploded: bool,
    ) {
        let (lead, separator) = match operator {
            "/" => ("/".into(), "/"),
            "." => (".".into(), "."),
            ";" => (format!(";{name}="), ";"),
            _ if !first => (",".into(), ","),
            "#" => ("#".into(), ","),
            _ => (String::new(), ","),
        };
        let reserved = matches!(operator, "+" | "#");
        let in_query = self.0.iter().any(|part| part.lead.contains('?'));
        let mut stops = match (reserved, in_query) {
            (true, _) => Vec::new(),
            (false, true) => b"&#".to_vec(),
            (false, false) => b"/?#".to_vec(),
        };
        let capture = if exploded && operator != ";" {
            stops.retain(|stop| [*stop] != separator.as_bytes());
            Capture::List(name.into(), separator)
        } else {
            if several || separator != "," {
                stops.extend(separator.bytes());
            }
            Capture::One(name.into())
        };
        self.push(Part {
            optional: !lead.is_empty(),
            lead,
            capture,
            stops,
            may_be_empty: reserved,
        });
    }

    fn push_query(&mut self, operator: &str, name: &str) {
        match self.0.last_mut().map(|part| &mut part.capture) {
            Some(Capture::Query(names)) => names.push(name.into()),
            _ => self.push(Part {
                lead: operator.into(),
                capture: Capture::Query(vec![name.into()]),
                stops: b"#".to_vec(),
                may_be_empty: true,
                optional: true,
            }),
        }
    }

    /// A part that opens the query or fragment keeps earlier variables from running into it.
    fn push(&mut self, part: Part) {
        for opener in part.lead.bytes().filter(|byte| b"?#".contains(byte)) {
            self.0
                .iter_mut()
                .for_each(|earlier| earlier.stops.push(opener));
        }
        self.0.push(part);
    }
}

impl Part {
    fn starts(&self, uri: &[u8], at: usize) -> bool {
        uri[at..].starts_with(self.lead.as_bytes())
    }

    fn takes(&self, byte: u8) -> bool {
        !matches!(self.capture, Capture::Nothing) && !self.stops.contains(&byte)
    }

    /// Every position at which this part can end if it starts at `at`.
    fn ends(&self, uri: &[u8], at: usize) -> core::ops::Range<usize> {
        if !self.starts(uri, at) {
            return 0..0;
        }
        let start = at + self.lead.len();
        let longest = uri[start..]
            .iter()
            .take_while(|byte| self.takes(**byte))
            .count();
        start + usize::from(!self.may_be_empty)..start + longest + 1
    }
}

impl Capture {
    /// Gives `None` for a value that is not UTF-8.
    fn decode<'a>(&'a self, run: &[u8], variables: &mut Vec<Variable<'a>>) -> Option<()> {
        let mut add = |name: &'a str, separator, values: Vec<&[u8]>| {
            let decode = |value| Some(percent_decode(value).decode_utf8().ok()?.into_owned());
            let values: Vec<String> = values.into_iter().map(decode).collect::<Option<_>>()?;
            if !values.is_empty() {
                variables.push(Variable {
                    name,
                    values,
                    separator,
                });
            }
            Some(())
        };
        match self {
            Self::Nothing => Some(()),
            Self::One(name) => add(name, ",", vec![run]),
            Self::List(name, separator) => add(
                name,
                separator,
                run.split(|byte| [*byte] == separator.as_bytes()).collect(),
            ),
            Self::Query(names) => names.iter().try_for_each(|name| {
                let pairs = run.split(|byte| *byte == b'&');
                let values =
                    pairs.filter_map(|pair| pair.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
                add(name, ",", values.collect())
            }),
        }
    }
}
