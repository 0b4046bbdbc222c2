package browsertest

import (
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

// Mouse is the pointer, at a place in a tab. It stays there whatever moves under it.
type Mouse struct {
	tab  *Tab
	x, y float64
}

// Point puts the pointer over the middle of an element.
func (tab *Tab) Point(selector string) Mouse {
	tab.t.Helper()
	tab.Await("!!document.querySelector(`"+selector+"`)", `true`)
	at, err := run(tab, chromedp.Evaluate[[]float64]("[document.querySelector(`"+selector+"`).getBoundingClientRect()]"+
		".flatMap((box) => [box.x + box.width / 2, box.y + box.height / 2])"))
	require.NoError(tab.t, err)
	return Mouse{tab, at[0], at[1]}
}

// Press presses the left button, for the nth click in a row.
func (m Mouse) Press(nth int) { m.send(chromedp.MousePressed, nth) }

// Release lets go of it.
func (m Mouse) Release(nth int) { m.send(chromedp.MouseReleased, nth) }

func (m Mouse) send(event input.DispatchMouseEventType, nth int) {
	_, err := run(m.tab, chromedp.MouseEvent(event, m.x, m.y, chromedp.ButtonLeft, chromedp.ClickCount(nth)))
	require.NoError(m.tab.t, err)
}

// Run runs JavaScript statements once, and waits for those that it awaits.
func (tab *Tab) Run(statements string) {
	tab.t.Helper()
	_, err := run(tab, chromedp.Evaluate[bool]("(async () => {"+statements+"})().then(() => true)", chromedp.EvalAwaitPromise))
	require.NoError(tab.t, err, statements)
}
