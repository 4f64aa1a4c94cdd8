// A list of any length, of which only the stretches near the screen are drawn. The others are empty boxes of the height
// that they last had, or of a guess. The browser's scroll anchoring hides the difference when one is drawn.
import type { RefObject, VNode } from 'preact'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'

interface Props<Item> {
  items: readonly Item[]
  scroller: RefObject<HTMLElement | null>
  draw(item: Item): VNode
}

const itemsInStretch = 16
const guessedItemPx = 100
const nearPx = 1500
/** The end is where a list opens and grows, so it does not wait to be found near. */
const alwaysDrawn = 2 * itemsInStretch

export function LongList<Item>(props: Props<Item>): VNode {
  const length = Math.ceil(props.items.length / itemsInStretch)
  return (
    <>
      {Array.from({ length }, (_, index) => (
        <Stretch key={index} {...props} from={index * itemsInStretch} />
      ))}
    </>
  )
}

function Stretch<Item>({ items, scroller, draw, from }: Props<Item> & { from: number }): VNode {
  const box = useRef<HTMLDivElement>(null)
  const [{ isNear, height }, setPlace] = useState({ isNear: false, height: itemsInStretch * guessedItemPx })
  useLayoutEffect(() => {
    function note(entries: IntersectionObserverEntry[]): void {
      const { isIntersecting, boundingClientRect } = entries.at(-1)!
      setPlace({ isNear: isIntersecting, height: boundingClientRect.height })
    }
    const observer = new IntersectionObserver(note, { root: scroller.current, rootMargin: `${nearPx}px` })
    observer.observe(box.current!)
    return () => observer.disconnect()
  }, [])
  const to = from + itemsInStretch
  const isDrawn = isNear || to > items.length - alwaysDrawn
  return (
    <div
      ref={box}
      class="stack stretch"
      style={isDrawn ? undefined : { height: `${height}px`, overflowAnchor: 'none' }}
    >
      {isDrawn && items.slice(from, to).map(draw)}
    </div>
  )
}
