//! A command's stderr on its way to the job's log.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

/// A longer line becomes several.
const LONGEST_LINE: u64 = 16 << 10;
/// More than a log keeps by default. Beyond it, lines are dropped while the server is away or behind.
const MOST_UNSENT_BYTES: usize = 4 << 20;
const BYTES_PER_REPORT: usize = 256 << 10;
/// Counted for each line, so that empty ones count too.
const LINE_OVERHEAD: usize = 32;

#[derive(Default)]
struct Lines {
    unsent: VecDeque<String>,
    unsent_bytes: usize,
    last: Option<String>,
}

#[derive(Clone, Default)]
pub struct Log {
    lines: Arc<Mutex<Lines>>,
    sending: Arc<tokio::sync::Mutex<()>>,
}

impl Log {
    pub async fn take_in(self, stderr: impl AsyncRead + Unpin) -> std::io::Result<()> {
        let (mut stderr, mut bytes) = (BufReader::new(stderr), Vec::new());
        while (&mut stderr).take(LONGEST_LINE).read_until(b'\n', &mut bytes).await? > 0 {
            let line =
                String::from_utf8_lossy(&bytes).trim_end_matches(['\r', '\n']).replace('\0', "\u{fffd}");
            bytes.clear();
            let mut lines = self.lines.lock();
            if !line.trim().is_empty() {
                lines.last = Some(line.chars().take(500).collect());
            }
            if lines.unsent_bytes < MOST_UNSENT_BYTES {
                lines.unsent_bytes += line.len() + LINE_OVERHEAD;
                lines.unsent.push_back(line);
            }
        }
        Ok(())
    }

    /// Held while sending, which keeps the lines in order.
    pub async fn sending(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.sending.lock().await
    }

    /// One report's worth, if there are any.
    pub fn take_lines(&self) -> Option<Vec<String>> {
        let mut lines = self.lines.lock();
        let (mut taken, mut bytes) = (Vec::new(), 0);
        while bytes < BYTES_PER_REPORT
            && let Some(line) = lines.unsent.pop_front()
        {
            bytes += line.len() + LINE_OVERHEAD;
            taken.push(line);
        }
        lines.unsent_bytes -= bytes;
        Some(taken).filter(|taken| !taken.is_empty())
    }

    pub fn last_line(&self) -> Option<String> {
        self.lines.lock().last.clone()
    }
}
