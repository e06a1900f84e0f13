//! Draws a [`Dag`]. Stages stand in columns by their depth, and a stage's boxes run downwards.

use maud::{Markup, PreEscaped, html};

use crate::report::dag::{Dag, DagGroup, ScopeBox};
use crate::units::{bytes, clipped, plain, seconds, several, short};
use crate::{Report, Status};

pub(crate) const STYLE: &str = include_str!("html/dag.css");

const WIDTH: f64 = 262.0;
const BETWEEN_COLUMNS: f64 = 84.0;
const HEADER: f64 = 46.0;
const BOX: f64 = 44.0;
const GAP: f64 = 14.0;
const FRAME_TITLE: f64 = 22.0;
const INSET: f64 = 6.0;
const MARGIN: f64 = 16.0;

/// Where a group and the things in it are. Their `y` is from the top of the group.
struct Placed {
    x: f64,
    y: f64,
    height: f64,
    boxes: Vec<f64>,
    /// Each frame of a user's scope: its depth, its first box, its top and its bottom.
    frames: Vec<(usize, usize, f64, f64)>,
}

fn place_boxes(group: &DagGroup) -> Placed {
    let mut y = HEADER;
    let mut boxes = Vec::new();
    let mut frames = Vec::new();
    let mut open = Vec::<(usize, f64)>::new();
    for index in 0..=group.boxes.len() {
        let within = group.boxes.get(index).map_or(&[][..], |own| &own.within);
        let before = index.checked_sub(1).map_or(&[][..], |before| &group.boxes[before].within);
        let shared =
            before.iter().zip(within).take_while(|(a, b)| a.call_site == b.call_site).count();
        for (depth, (first, top)) in open.split_off(shared).into_iter().enumerate().rev() {
            y += INSET;
            frames.push((shared + depth, first, top, y - GAP));
        }
        for _ in shared..within.len() {
            open.push((index, y));
            y += FRAME_TITLE;
        }
        boxes.push(y);
        y += BOX + GAP;
    }
    frames.reverse();
    Placed { x: 0.0, y: 0.0, height: y - BOX - GAP, boxes, frames }
}

fn place(dag: &Dag) -> Vec<Placed> {
    let mut columns = vec![0; dag.groups.len()];
    let forward = || {
        dag.shuffles.keys().filter(|(from, (to, _))| from < to).map(|&(from, (to, _))| (from, to))
    };
    forward().for_each(|(from, to)| columns[to] = columns[to].max(columns[from] + 1));
    let mut next_y = vec![MARGIN; dag.groups.len()];
    let placed = |(group, &column): (_, &usize)| {
        let placed = Placed {
            x: MARGIN + column as f64 * (WIDTH + BETWEEN_COLUMNS),
            y: next_y[column],
            ..place_boxes(group)
        };
        next_y[column] += placed.height + 2.0 * GAP;
        placed
    };
    dag.groups.iter().zip(&columns).map(placed).collect()
}

/// The picture, without its style.
pub(crate) fn draw(dag: &Dag) -> Markup {
    let placed = place(dag);
    let extent = |edge: fn(&Placed) -> f64| placed.iter().map(edge).fold(0.0, f64::max) + MARGIN;
    let width = extent(|at| at.x + WIDTH);
    let height = extent(|at| at.y + at.height);
    let most = dag
        .groups
        .iter()
        .flat_map(|group| &group.boxes)
        .filter_map(|own| own.seconds)
        .fold(f64::MIN_POSITIVE, f64::max);
    // A loop's edge back to an earlier round is told by the group's count.
    let shuffles =
        || dag.shuffles.iter().filter(|((from, (to, _)), _)| placed[*from].x < placed[*to].x);
    let ends = |&(from, (to, reader)): &(usize, (usize, usize))| {
        let to = &placed[to];
        let last = dag.groups[from].boxes.len().saturating_sub(1);
        let from = &placed[from];
        [
            from.x + WIDTH,
            from.y + from.boxes[last] + BOX / 2.0,
            to.x,
            to.y + to.boxes[reader] + BOX / 2.0,
        ]
    };
    let mut labelled = std::collections::HashSet::new();
    html! {
        svg.dag xmlns="http://www.w3.org/2000/svg" width=(width) height=(height) viewBox={"0 0 " (width) " " (height)} role="img" {
            @for (edge, _) in shuffles() { path.shuffle d={(route(ends(edge), &placed)) "m-6 -4l6 4l-6 4"} {} }
            @for (edge, size) in shuffles() {
                @let [x1, y1, ..] = ends(edge);
                @if size.is_some() && labelled.insert(edge.0) {
                    text.bytes x=(x1 + 5.0) y=(y1 + 16.0) { (bytes(*size)) }
                }
            }
            @for (group, at) in dag.groups.iter().zip(&placed) { (draw_group(group, at, most)) }
        }
    }
}

/// A curve, which passes under the columns between its ends.
fn route([x1, y1, x2, y2]: [f64; 4], placed: &[Placed]) -> String {
    let curve = |x1: f64, y1, x2: f64, y2| {
        let bend = (x2 - x1) * 0.6;
        format!("C{} {y1} {} {y2} {x2} {y2}", x1 + bend, x2 - bend)
    };
    let between = placed.iter().filter(|at| x1 < at.x && at.x < x2);
    match between.map(|at| at.y + at.height + GAP / 2.0).reduce(f64::max).map(|below| below.max(y1))
    {
        None => format!("M{x1} {y1}{}", curve(x1, y1, x2, y2)),
        Some(below) => {
            let after = x1 + BETWEEN_COLUMNS;
            let before = x2 - BETWEEN_COLUMNS;
            format!(
                "M{x1} {y1}{}H{before}{}",
                curve(x1, y1, after, below),
                curve(before, below, x2, y2)
            )
        }
    }
}

fn draw_group(group: &DagGroup, at: &Placed, most: f64) -> Markup {
    let title = match &group.stages[..] {
        [first, .., last] => format!("Stages {first}–{last} · {} rounds", group.stages.len()),
        only => format!("Stage {}", only[0]),
    };
    let state = match (group.status, group.tasks) {
        (Status::Succeeded, (_, all)) => {
            format!("{} · {}", several(all as u64, "task"), seconds(group.seconds))
        }
        (status @ (Status::Running | Status::Failed), (done, all)) => {
            format!("{} · {done} of {all} tasks", status.word())
        }
        (Status::Pending, (_, all)) => several(all as u64, "task"),
        (status, _) => status.word().into(),
    };
    html! {
        g.stage.(group.status.word().replace(' ', "-")) transform={"translate(" (at.x) " " (at.y) ")"} {
            rect.group width=(WIDTH) height=(at.height) rx="10" {}
            text.title x=(MARGIN) y="20" { (title) }
            text.note x=(MARGIN) y="36" { (state) }
            @for &(depth, first, top, bottom) in &at.frames {
                @let (scope, x) = (&group.boxes[first].within[depth], MARGIN + INSET * depth.min(5) as f64);
                g.frame data-depth=(depth) data-site=(plain(&scope.call_site.to_string())) {
                    rect x=(x) y=(top) width=(WIDTH - 2.0 * x) height=(bottom - top) rx="7" {}
                    text.note x=(x + 8.0) y=(top + 15.0) { "▾ " (clipped(&scope.name, 14)) @if group.stages.len() > 1 { " …" } }
                }
            }
            @for &(from, to) in &group.edges {
                @let (y1, y2) = (at.boxes[from], at.boxes[to]);
                @if to == from + 1 {
                    path.flow d={"M" (WIDTH / 2.0 + 20.0) " " (y1 + BOX) "V" (y2) "m-3 -5l3 5l3 -5"} {}
                } @else {
                    @let (x1, x2) = (left(&group.boxes[from]), left(&group.boxes[to]));
                    path.flow d={"M" (x1) " " (y1 + BOX / 2.0) "H7V" (y2 + BOX / 2.0) "H" (x2) "m-5 -3l5 3l-5 3"} {}
                }
            }
            @for (own, &y) in group.boxes.iter().zip(&at.boxes) { (draw_box(own, y, most, group.stages.len())) }
        }
    }
}

fn left(own: &ScopeBox) -> f64 {
    MARGIN + INSET * own.within.len().min(6) as f64
}

fn draw_box(own: &ScopeBox, y: f64, most: f64, rounds: usize) -> Markup {
    let x = left(own);
    let site = own.call_site.as_deref().unwrap_or_default();
    let width = WIDTH - 2.0 * x;
    let heat = own.seconds.unwrap_or(0.0) / most;
    let mut name =
        format!("{}{}", if own.is_collapsed { "▸ " } else { "" }, clipped(&own.name, 18));
    if own.scopes.len() >= 2 * rounds {
        name += &format!(" ×{}", own.scopes.len() / rounds);
    }
    let place =
        short(site).rsplit_once(':').map(|(file, line)| format!("{}:{line}", clipped(file, 15)));
    html! {
        g.box.collapsed[own.is_collapsed].broken[own.has_failed].cached[own.is_cached] data-site=(plain(site))
            data-depth=(own.within.len()) transform={"translate(" (x) " " (y) ")"} {
            title { (plain(&own.name)) " at " (plain(site)) }
            rect.card width=(width) height=(BOX) rx="6" {}
            rect.heat width=(width) height=(BOX) rx="6" fill-opacity=(format!("{:.2}", 0.62 * heat)) {}
            text.name x="9" y="18" {
                (name)
                @if own.has_failed { tspan.mark { " failed" } } @else if own.is_cached { tspan.mark { " cached" } }
            }
            text.note x="9" y="35" { (place.unwrap_or_default()) }
            @if own.seconds.is_some() { text.name.right x=(width - 9.0) y="18" { (seconds(own.seconds)) } }
            @if let Some(rows) = own.rows { text.note.right x=(width - 9.0) y="35" { (several(rows, "row")) } }
        }
    }
}

impl Report {
    /// The DAG of all jobs together, as an SVG file.
    pub fn to_svg(&self) -> String {
        let picture = draw(&Dag::of(self.stages.iter(), usize::MAX - 1)).into_string();
        let style =
            html! { style { (PreEscaped(STYLE)) } rect.paper width="100%" height="100%" {} };
        picture.replacen('>', &format!(">{}", style.into_string()), 1) + "\n"
    }
}
