//! Tells reducers of the maps that have ended.

use std::sync::Arc;

use heddle_mr_protocol::CompletionEvent;
use heddle_mr_sort::Feed;
use parking_lot::Mutex;

use crate::Context;
use crate::master::{Master, POLL_INTERVAL};
use crate::report::Report;

/// The events that this process's reducers have had, so that a later one asks only for the rest.
#[derive(Clone, Default)]
pub(crate) struct MapEvents(Arc<Mutex<Vec<CompletionEvent>>>);

impl MapEvents {
    pub async fn pass_on(self, master: Master, context: Context, report: Arc<Report>, feed: Feed) {
        // Old events are not fed without the news, which may say that their node is lost. Asking again for the
        // last of them gets an answer at once.
        let (mut fed, mut from) = (0, self.0.lock().len().saturating_sub(1));
        while !feed.is_done() {
            let events = match master.map_events(context.attempt(), from as u32).await {
                Ok(events) => events,
                Err(error) => return report.stop(error),
            };
            let was_catching_up = fed < from;
            {
                let mut known = self.0.lock();
                let repeats = known.len() - from;
                known.extend(events.into_iter().skip(repeats));
                feed.events(&known[fed..]);
                (fed, from) = (known.len(), known.len());
            }
            // Waiting for maps is no reason to time out.
            context.progress();
            if was_catching_up {
                // The master would hold the next call for longer than a quick reducer lives.
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
    }
}
