//! Line icons on a 24-unit grid.

use leptos::prelude::*;

/// An icon's SVG path. It is decoration: the text or label beside it carries the meaning.
#[derive(Clone, Copy)]
pub struct Icon(&'static str);

impl Icon {
    pub const ALERT: Self = Self("M12 4 2.5 20h19zM12 10v4m0 3v.01");
    pub const BACK: Self = Self("M19 12H5m6-6-6 6 6 6");
    pub const BELL: Self = Self("M4.5 17h15L18 14v-4a6 6 0 0 0-12 0v4zM10 20.5h4");
    pub const BOOK: Self = Self("M5 19V6a3 3 0 0 1 3-3h11v14H7a2 2 0 0 0 0 4h12M9 8h6");
    pub const BUILDING: Self = Self("M5 21V4h10v17m0-11h4v11M3 21h18M9 8h2m-2 4h2m-2 4h2");
    pub const CALENDAR: Self = Self("M4 6h16v14H4zM4 11h16M8 3v5m8-5v5");
    pub const CHART: Self = Self("M4 4v16h16M9 16v-4m4.5 4V7M18 16v-6");
    pub const CHECK: Self = Self("m5 12.5 4.5 4.5L19 7");
    pub const CLOSE: Self = Self("M6 6l12 12M18 6 6 18");
    pub const COPY: Self = Self("M9 9h11v11H9zM5 15H4V4h11v1");
    pub const DOWN: Self = Self("M12 5v14m-6-6 6 6 6-6");
    pub const DRAFT: Self = Self("M4 20l1-5L16 4l4 4L9 19zM13.5 6.5l4 4");
    pub const FLAG: Self = Self("M5 21V4h14l-3 4.5 3 4.5H5");
    pub const GEAR: Self = Self("M12 3 4 7.5v9l8 4.5 8-4.5v-9zM9 12a3 3 0 1 0 6 0 3 3 0 1 0-6 0");
    pub const GLOBE: Self = Self("M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0h18M12 3c-5 5-5 13 0 18 5-5 5-13 0-18");
    pub const GRIP: Self = Self("M9 6h.5M9 12h.5M9 18h.5M15 6h.5M15 12h.5M15 18h.5");
    pub const HISTORY: Self = Self("M4 12a8.5 8.5 0 1 0 2.5-6L4 8.5M4 4v4.5h4.5M12.5 8v4.5l3 2");
    pub const HOME: Self = Self("M4 10.5 12 4l8 6.5V20h-5.5v-6h-5v6H4z");
    pub const INFO: Self = Self("M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0M12 11v5m0-8v.01");
    pub const KEY: Self = Self("M4 16a4 4 0 1 0 8 0 4 4 0 1 0-8 0M11 13l9-9m-3 3 3 3");
    pub const LIST: Self = Self("M9 6h11M9 12h11M9 18h11M4 6h.5M4 12h.5M4 18h.5");
    pub const LOCK: Self = Self("M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4");
    pub const MENU: Self = Self("M4 7h16M4 12h16M4 17h16");
    pub const OVERRIDE: Self = Self("M4 17h5l6-10h5m-3-3 3 3-3 3M15 17h5");
    pub const PEOPLE: Self =
        Self("M5.5 8a3.5 3.5 0 1 0 7 0 3.5 3.5 0 1 0-7 0M3 20c0-7 12-7 12 0M16 5c3 1 3 5 0 6m2 4c2 1 3 3 3 5");
    pub const PERSON: Self = Self("M8 8a4 4 0 1 0 8 0 4 4 0 1 0-8 0M5 21c0-8 14-8 14 0");
    pub const PLUG: Self = Self("M9 3v5m6-5v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4");
    pub const PLUS: Self = Self("M12 5v14M5 12h14");
    pub const PULSE: Self = Self("M3 12h4l3-7 4 14 3-7h4");
    pub const REFRESH: Self = Self("M20 12a8.5 8.5 0 1 1-2.5-6L20 8.5M20 4v4.5h-4.5");
    pub const REPORT: Self = Self("M6 3h8l5 5v13H6zM14 3v5h5M9.5 13h6m-6 4h4");
    pub const SEARCH: Self = Self("M4 11a7 7 0 1 0 14 0 7 7 0 1 0-14 0M16 16l5 5");
    pub const SEND: Self = Self("M21 3 3 10l7.5 3.5L14 21zM21 3 10.5 13.5");
    pub const SERVERS: Self = Self("M4 4h16v6H4zM4 14h16v6H4zM8 7h.01M8 17h.01");
    pub const SHIELD: Self = Self("M12 3 4.5 6v6c0 4.5 3 7.5 7.5 9 4.5-1.5 7.5-4.5 7.5-9V6z");
    pub const SIGN_OUT: Self = Self("M10 4H5v16h5M10 12h10m-4-4 4 4-4 4");
    pub const SLIDERS: Self =
        Self("M4 7h9m4 0h3M4 17h3m4 0h9M13 7a2 2 0 1 0 4 0 2 2 0 1 0-4 0M7 17a2 2 0 1 0 4 0 2 2 0 1 0-4 0");
    pub const SWITCH: Self = Self("m8 9 4-4 4 4m-8 6 4 4 4-4");
    pub const TARGET: Self = Self("M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0M8 12a4 4 0 1 0 8 0 4 4 0 1 0-8 0");
    pub const TIDE: Self = Self("M4 6h16M4 12.5q2-2.5 4 0t4 0 4 0 4 0M4 18.5q2-2.5 4 0t4 0 4 0 4 0");
    pub const TRASH: Self = Self("M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13");
    pub const UNLOCK: Self = Self("M5 11h14v10H5zM8 11V7a4 4 0 0 1 7.7-1.5");
    pub const UP: Self = Self("M12 19V5m-6 6 6-6 6 6");
    pub const UPLOAD: Self = Self("M12 15V4m-4 4 4-4 4 4M4 15v5h16v-5");

    pub fn view(self) -> AnyView {
        view! {
            <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
                <path d=self.0 />
            </svg>
        }
        .into_any()
    }
}
