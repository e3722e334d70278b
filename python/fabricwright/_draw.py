"""How results show themselves in a notebook and at the prompt."""

from __future__ import annotations

from html import escape
from typing import Any, NamedTuple

_MOST_ROWS = 60
_BAR = "linear-gradient(to right, #0072b255 {0:.1%}, transparent {0:.1%})"


class View(NamedTuple):
    """A result's main list, and the columns of it that say most."""

    table: str
    columns: str


_VIEWS = {
    "Acceptance": View("suspects", ""),
    "AcceptancePlan": View("tests", ""),
    "Calibration": View("runs", "source operation error_before_percent error_after_percent"),
    "Catalog": View("entries", "kind name description"),
    "Collection": View("devices", "devices"),
    "Collective": View("rows", "fabric bytes time_us busbw_gbytes_s algorithm basis"),
    "Comparison": View("fabrics", "name step_time_s network_capex_usd cost_per_run_usd basis"),
    "Design": View("fabrics", "name switch network_capex_usd power_w tco_usd"),
    "Diagnosis": View("findings", "severity rule summary fix"),
    "Export": View("targets", "fabric folder software"),
    "Iterations": View("fabrics", "name iteration_us halo_us all_reduce_us basis"),
    "Served": View("fabrics", "name network_per_token_us network_per_token_p99_us basis"),
    "Sweep": View("rows", ""),
    "Traffic": View("fabrics", "name status end_ns pause_frames peak_queue_bytes drops basis"),
    "Training": View("fabrics", "name step_time_s mfu tokens_per_s basis"),
    "Validation": View("scores", "name statistic error_percent target_percent met"),
}


def view(result: object) -> View:
    """A kind of result that is not listed shows every single value of its fabrics."""
    return _VIEWS.get(type(result).__name__, View("fabrics", ""))


def _columns(view: View, data: dict[str, Any], rows: list[dict[str, Any]]) -> list[str]:
    if "keys" in data:
        figures = [data["frontier"]["x"], data["frontier"]["y"], "basis", "status"]
        return [*data["keys"], "seed", "fabric", *(at for at in figures if at in data["columns"])]
    first = rows[0] if rows else {}
    return view.columns.split() or [at for at in first if not isinstance(first[at], dict | list)]


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else str(value)


def _remarks(data: dict[str, Any], rows: list[dict[str, Any]]) -> list[str]:
    remarks = [data["recommendation"]["reason"]] if "recommendation" in data else []
    if "verdict" in data:
        remarks.append(f"Verdict: {data['verdict']}")
    failed = [fabric for fabric in data.get("fabrics", []) if fabric.get("failure")]
    remarks += [f"{fabric['name']} never finishes: {fabric['failure']}" for fabric in failed]
    remarks += [f"{it['name']} is left out: {it['reason']}" for it in data.get("skipped", [])]
    if len(rows) > _MOST_ROWS:
        remarks.append(f"The first {_MOST_ROWS} of {len(rows):,} rows: to_frame() has all.")
    return remarks


def as_text(view: View, data: dict[str, Any], rows: list[dict[str, Any]]) -> str:
    """The main columns, aligned."""
    columns = _columns(view, data, rows)
    lines = [columns, *([_cell(row.get(name)) for name in columns] for row in rows[:_MOST_ROWS])]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return "\n".join(table + _remarks(data, rows))


def as_html(view: View, data: dict[str, Any], rows: list[dict[str, Any]]) -> str:
    """The main columns, with a bar from zero behind each measured figure."""
    columns, shown = _columns(view, data, rows), rows[:_MOST_ROWS]

    def cell(row: dict[str, Any], name: str) -> str:
        value, style = row.get(name), "text-align:right"
        if isinstance(value, float) and value > 0:
            most = max(other[name] for other in shown if isinstance(other.get(name), float))
            style += f";min-width:9em;background:{_BAR.format(value / most)}"
        elif isinstance(value, str):
            style = "text-align:left"
        return f'<td style="{style}">{escape(_cell(value))}</td>'

    head = "".join(f"<th>{escape(name)}</th>" for name in columns)
    body = "".join(f"<tr>{''.join(cell(row, name) for name in columns)}</tr>" for row in shown)
    remarks = "".join(f"<p>{escape(text)}</p>" for text in _remarks(data, rows))
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    # These classes keep MathJax from taking the text between two prices for a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{table}{remarks}</div>'


def framed(page: str) -> str:
    """A whole report, with its styles kept apart from the notebook's."""
    style = "width:100%;height:44em;border:0"
    return f'<iframe title="Report" sandbox style="{style}" srcdoc="{escape(page)}"></iframe>'
