package browsertest

import (
	"context"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

// Cover loads a page in a new tab of the last window, which hides the tab that was in front.
func (b *Browser) Cover(url string) *Tab {
	b.t.Helper()
	ctx, cancel := chromedp.NewContext(b.ctx, chromedp.WithNewWindow(false))
	b.t.Cleanup(cancel)
	require.NoError(b.t, chromedp.Do(ctx, chromedp.Navigate(url)))
	return &Tab{b.t, ctx}
}

// Close closes the tab.
func (tab *Tab) Close() { require.NoError(tab.t, chromedp.Cancel(tab.ctx)) }

// Freeze stops all of the tab's tasks, as a browser does to save power.
func (tab *Tab) Freeze() { tab.setState(page.SetWebLifecycleStateStateFrozen) }

// Thaw lets them go on.
func (tab *Tab) Thaw() { tab.setState(page.SetWebLifecycleStateStateActive) }

func (tab *Tab) setState(state page.SetWebLifecycleStateState) {
	_, err := run(tab, chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, page.SetWebLifecycleState, page.SetWebLifecycleStateParams{State: state})
		return err
	}))
	require.NoError(tab.t, err)
}
