//! What an Inbox needs from the platform: SQL, an alarm, outgoing requests and a log.

use std::fmt;

pub trait Host {
    /// Runs one statement to its end.
    fn query(&self, sql: &str, params: &[Param]) -> Stored<Vec<Row>>;
    /// Runs a statement that gives no rows.
    fn execute(&self, sql: &str, params: &[Param]) -> Stored<()> {
        self.query(sql, params).map(drop)
    }
    /// Keeps all that `work` writes, or none of it. A failure may be reported for a commit that held.
    fn transaction(&self, work: &mut dyn FnMut() -> Stored<()>) -> Stored<()>;
    fn storage_bytes(&self) -> u64;
    /// Replaces the one alarm.
    fn set_alarm(&self, at_ms: u64) -> Stored<()>;
    /// Starts a POST, once earlier writes are durable. The host reports its end to the Inbox, later.
    fn send(&self, post: &Post);
    fn log(&self, line: &str);
    /// As [`varco::Body::host_sha256`].
    fn sha256(&self, _head: [&[u8]; 2], _body: &[u8]) -> Option<[u8; 32]> {
        None
    }
}

pub struct Post<'a> {
    /// Names the request when its end is reported.
    pub ticket: u32,
    pub url: &'a str,
    pub service: Option<&'a str>,
    pub headers: Vec<(&'static str, String)>,
    pub body: &'a [u8],
    pub timeout_ms: u64,
}

/// How a [`Post`] ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Answered { status: u16, retry_after: Option<String> },
    TimedOut,
    Unreachable,
}

pub type Stored<T> = Result<T, StoreError>;

#[derive(Debug, Clone)]
pub struct StoreError(pub String);

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self(format!("a stored record is unreadable at column {}", error.column()))
    }
}

/// Integers pass through doubles on Cloudflare, so they must stay under 2^53.
#[derive(Debug, Clone, Copy)]
pub enum Param<'a> {
    Null,
    Integer(u64),
    Text(&'a str),
    Blob(&'a [u8]),
}

#[derive(Debug, Clone)]
pub enum Cell {
    Null,
    Integer(u64),
    Text(String),
    Blob(Vec<u8>),
}

/// A result row, whose cells are taken from left to right.
pub struct Row(std::vec::IntoIter<Cell>);

impl Row {
    pub fn new(cells: Vec<Cell>) -> Self {
        Self(cells.into_iter())
    }

    pub(crate) fn take<T: FromCell>(&mut self) -> Stored<T> {
        let value = self.0.next().and_then(T::from_cell);
        value.ok_or_else(|| StoreError("a stored value has the wrong type".into()))
    }
}

pub(crate) trait FromCell: Sized {
    fn from_cell(cell: Cell) -> Option<Self>;
}

macro_rules! conversions {
    ($($variant:ident: $owned:ty, $borrowed:ty;)*) => {$(
        impl FromCell for $owned {
            fn from_cell(cell: Cell) -> Option<Self> {
                if let Cell::$variant(value) = cell { Some(value) } else { None }
            }
        }

        impl<'a> From<$borrowed> for Param<'a> {
            fn from(value: $borrowed) -> Self {
                Self::$variant(value)
            }
        }
    )*};
}

conversions! {
    Integer: u64, u64;
    Text: String, &'a str;
    Blob: Vec<u8>, &'a [u8];
}

impl<T: FromCell> FromCell for Option<T> {
    fn from_cell(cell: Cell) -> Option<Self> {
        if let Cell::Null = cell { Some(None) } else { T::from_cell(cell).map(Some) }
    }
}

impl<'a, T: Into<Self>> From<Option<T>> for Param<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl From<usize> for Param<'_> {
    fn from(value: usize) -> Self {
        Self::Integer(value as u64)
    }
}

/// `sql!(host, "SELECT …", params…)` gives the rows.
macro_rules! sql {
    ($host:expr, $sql:expr $(, $param:expr)* $(,)?) => {
        $host.query($sql, &[$($crate::host::Param::from($param)),*])
    };
}

/// As [`sql`], for a statement that gives no rows.
macro_rules! execute {
    ($host:expr, $sql:expr $(, $param:expr)* $(,)?) => {
        $host.execute($sql, &[$($crate::host::Param::from($param)),*])
    };
}
pub(crate) use {execute, sql};

/// The first cell of each row.
pub(crate) fn column<T: FromCell>(rows: Stored<Vec<Row>>) -> Stored<Vec<T>> {
    rows?.iter_mut().map(Row::take).collect()
}

/// The first cell of the first row.
pub(crate) fn first<T: FromCell>(rows: Stored<Vec<Row>>) -> Stored<Option<T>> {
    rows?.first_mut().map(Row::take).transpose()
}

/// Inserts in as few statements as may be, since each costs more than a row does.
pub(crate) fn insert_rows<const N: usize>(
    host: &dyn Host,
    insert: &str,
    rows: &[[Param; N]],
) -> Stored<()> {
    rows.chunks(MAX_PARAMS / N).try_for_each(|rows| {
        let values = vec![placeholders(N); rows.len()].join(",");
        host.execute(&format!("{insert} VALUES {values}"), rows.as_flattened())
    })
}

/// Splits `params` into runs that fit a statement, each with its `(?,?,…)`.
pub(crate) fn lists<'p, 'a>(
    params: &'p [Param<'a>],
) -> impl Iterator<Item = (String, &'p [Param<'a>])> {
    params.chunks(MAX_PARAMS).map(|run| (placeholders(run.len()), run))
}

fn placeholders(count: usize) -> String {
    format!("({}?)", "?,".repeat(count.saturating_sub(1)))
}

/// Cloudflare's limit.
const MAX_PARAMS: usize = 100;
