// The plugins in their runners. The browser lays them out, and a line is drawn from each to the providers that it uses.
import { Box, ShieldCheck } from 'lucide-preact'
import type { VNode } from 'preact'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import type { PluginReport, PluginView } from '../../../../sdk/index.ts'
import { duration, mebibytes, visible } from '../format.ts'

interface Props {
  report: PluginReport
  selected: PluginView | undefined
  onSelect(key: string): void
}

interface Line {
  path: string
  isSelected: boolean
}

export function Graph({ report: { plugins, runners }, selected, onSelect }: Props): VNode {
  const graph = useRef<HTMLDivElement>(null)
  const nodes = useRef(new Map<string, Element | null>()).current
  const [lines, setLines] = useState<Line[]>([])
  const edges = plugins.flatMap((plugin) =>
    plugin.uses.map(({ service, key }) => ({
      ...{ from: `plugin ${plugin.key}`, to: key ? `plugin ${key}` : `service ${service}` },
      isSelected: selected !== undefined && [plugin.key, key].includes(selected.key),
    })),
  )
  const related = new Set(edges.flatMap(({ from, to, isSelected }) => (isSelected ? [from, to] : [])))
  const services = new Set(plugins.flatMap(({ uses }) => uses.flatMap(({ service, key }) => (key ? [] : service))))

  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => {
      const origin = graph.current!.getBoundingClientRect()
      const drawn = edges.flatMap(({ from, to, isSelected }) => {
        const [start, end] = [from, to].map((name) => nodes.get(name)?.getBoundingClientRect())
        return start && end && (isSelected || !to.startsWith('service '))
          ? { path: curve(start, end, origin), isSelected }
          : []
      })
      setLines(drawn)
    })
    observer.observe(graph.current!)
    return () => observer.disconnect()
  }, [plugins, selected?.key])

  const groups = Map.groupBy(plugins, ({ runner }) => runner)
  return (
    <div class="graph" ref={graph}>
      <svg aria-hidden>
        {lines.map(({ path, isSelected }) => (
          <path d={path} class={isSelected ? 'chosen' : ''} />
        ))}
      </svg>
      <section class="runner supervisor" aria-label="Supervisor">
        <h2 class="row">
          <ShieldCheck /> Supervisor <span class="faint clip">checks every call, and runs no plugin's code</span>
        </h2>
        <div class="row wrap">
          {[...services].sort().map((service) => (
            <code
              key={service}
              class="service"
              data-related={related.has(`service ${service}`)}
              ref={(node) => void nodes.set(`service ${service}`, node)}
            >
              {service}
            </code>
          ))}
        </div>
      </section>
      {[...groups]
        .sort(([, [a]], [, [b]]) => rank(a!) - rank(b!))
        .map(([runner, members]) => {
          const memoryBytes = runners.find(({ name }) => name === runner)?.memoryBytes
          const title = runner?.startsWith('session ') ? "The session's sandbox" : visible(runner ?? 'In no cell now')
          return (
            <section
              key={runner}
              class={`runner ${runner ? '' : 'none'}`}
              aria-label={title}
              style={{ '--cells': members.length }}
            >
              <h2 class="row">
                <Box /> <span class="clip sentence">{title}</span>{' '}
                <span class="faint">{memoryBytes && mebibytes(memoryBytes)}</span>
              </h2>
              <div class="cells">
                {members.map(({ key, id, state, cell, denials }) => (
                  <button
                    key={key}
                    class="cell"
                    aria-pressed={key === selected?.key}
                    data-related={related.has(`plugin ${key}`)}
                    ref={(node) => void nodes.set(`plugin ${key}`, node)}
                    onClick={() => onSelect(key)}
                  >
                    <span class="row">
                      <i class="dot" data-state={state} />
                      <strong class="grow clip">{visible(id)}</strong>
                      {denials.length > 0 && (
                        <span class="tag bad" title="Recent denials">
                          {denials.length}
                        </span>
                      )}
                    </span>
                    <span class="faint clip">
                      {cell
                        ? `${duration(cell.cpuMs ?? 0)} · ${mebibytes(cell.heapBytes ?? 0)}`
                        : state === 'active'
                          ? 'starts on demand'
                          : state}
                    </span>
                  </button>
                ))}
              </div>
            </section>
          )
        })}
    </div>
  )
}

/** Strangers' runners come first, since they are what the user has come to check. */
function rank({ runner, principal }: PluginView): number {
  return !runner ? 2 : principal?.kind === 'builtin' ? 1 : 0
}

function curve(from: DOMRect, to: DOMRect, origin: DOMRect): string {
  const [x1, x2] = [from, to].map(({ left, width }) => left + width / 2 - origin.left) as [number, number]
  const y1 = (to.top > from.top ? from.bottom : from.top) - origin.top
  const y2 = (to.top < from.top ? to.bottom : to.top) - origin.top
  const middle = y1 === y2 ? y1 - 20 : (y1 + y2) / 2
  return `M${x1} ${y1}C${x1} ${middle} ${x2} ${middle} ${x2} ${y2}`
}
