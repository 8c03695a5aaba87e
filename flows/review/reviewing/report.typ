// The layout of a report's PDF. `pdf.py` hands in the blocks, whose strings are only ever shown.
#let report = json(bytes(sys.inputs.document))
#let tones = (
  quiet: rgb("#566270"), caption: rgb("#566270"), eyebrow: rgb("#566270"), aside: rgb("#566270"),
  critical: rgb("#b3261e"), warning: rgb("#985a00"), clear: rgb("#22704b"),
)
#let rule = 0.5pt + rgb("#dde2e7")

#set document(title: report.title)
#set page(paper: "a4", margin: (x: 18mm, y: 20mm), footer: context {
  text(7pt, tones.quiet)[#report.title #h(1fr) #counter(page).display("1 / 1", both: true)]
})
#set text(font: "DejaVu Sans", size: 8.5pt, fill: rgb("#1c2530"), ligatures: false)
#set par(spacing: 0.9em)
#show heading: it => block(above: 1.5em, below: 0.8em, sticky: true, {
  text((19pt, 14pt, 11pt, 9pt, 8pt, 8pt).at(it.level - 1), it.body)
})

#let words(runs) = for run in runs {
  if "svg" in run {
    box(image(bytes(run.svg), format: "svg", height: 1em), baseline: 15%, inset: (x: 2pt))
  } else {
    let style = (:)
    for look in run.looks {
      if look in tones { style.fill = tones.at(look) }
      if look in ("b", "strong", "dt", "th", "summary", "sentence", "status") { style.weight = "bold" }
      if look == "code" { style.font = "DejaVu Sans Mono" }
    }
    text(..style, run.text)
  }
}

#let tabulate(part) = {
  let count = part.numeric.len()
  let cells(row) = range(count).map(at => words(row.at(at, default: ())))
  set text(if count > 8 { 5.5pt } else if count > 5 { 6.5pt } else { 7.5pt })
  table(
    columns: count,
    align: part.numeric.map(numeric => if numeric { right } else { left }),
    stroke: (x: none, y: rule),
    inset: 3.5pt,
    table.header(..cells(part.rows.first())),
    ..part.rows.slice(1).map(cells).flatten(),
  )
}

#let lay-out(parts) = for part in parts {
  if part.kind == "heading" {
    heading(level: part.level, words(part.runs))
  } else if part.kind == "paragraph" {
    block(sticky: part.sticky, words(part.runs))
  } else if part.kind == "table" {
    tabulate(part)
  } else if part.kind == "panel" {
    block(breakable: false, lay-out(part.blocks) + image(bytes(part.svg), format: "svg", width: 100%, alt: part.alt))
  } else if part.kind == "grid" {
    grid(columns: (1fr,) * part.across, gutter: 10pt, align: bottom, ..part.blocks.map(each => lay-out((each,))))
  } else if part.kind == "verdict" {
    block(width: 100%, fill: rgb("#f5f7f9"), inset: 9pt, radius: 3pt, lay-out(part.blocks))
  } else if part.kind == "li" {
    block(stroke: (left: 1.5pt + rgb("#dde2e7")), inset: (left: 7pt, y: 2pt), lay-out(part.blocks))
  } else if part.kind == "term" {
    grid(columns: (40mm, 1fr), gutter: 8pt, lay-out(part.term), lay-out(part.blocks))
  } else if part.kind == "figure" {
    // Its title, caption and legend stay with the first picture.
    let first = part.blocks.position(each => each.kind in ("panel", "grid"))
    if first != none { block(sticky: true, breakable: false, above: 1.5em, lay-out(part.blocks.slice(0, first))) }
    lay-out(part.blocks.slice(if first == none { 0 } else { first }))
  }
}

#lay-out(report.blocks)
