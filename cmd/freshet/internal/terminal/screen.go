package terminal

import (
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// Size is room to draw in. The zero Size has no bounds.
type Size struct{ Width, Height int }

// Screen shows frames: on a terminal each in the place of the last, and elsewhere one after another.
type Screen struct {
	out    io.Writer
	fd     int // -1 unless out is a terminal
	colour bool
	drawn  bool
}

// NewScreen returns a screen on out. It honours NO_COLOR, and TERM=dumb.
func NewScreen(out io.Writer) *Screen {
	s := &Screen{out: out, fd: -1}
	if file, ok := out.(*os.File); ok && os.Getenv("TERM") != "dumb" && term.IsTerminal(int(file.Fd())) {
		s.fd, s.colour = int(file.Fd()), os.Getenv("NO_COLOR") == ""
	}
	return s
}

// Live reports whether the screen is a terminal.
func (s *Screen) Live() bool { return s.fd >= 0 }

// Size returns the terminal's present size.
func (s *Screen) Size() Size {
	if !s.Live() {
		return Size{}
	}
	width, height, err := term.GetSize(s.fd)
	if err != nil || width == 0 || height == 0 {
		return Size{80, 24}
	}
	return Size{width, height}
}

const (
	enterAlternate, leaveAlternate = "\x1b[?1049h", "\x1b[?1049l"
	// A frame is drawn without wrapping, in case the terminal takes some character to be wider than it is.
	beginFrame, endFrame  = "\x1b[?7l\x1b[H", "\x1b[?7h"
	eraseLine, eraseBelow = "\x1b[K", "\x1b[J"
)

// Draw shows a frame.
func (s *Screen) Draw(lines []Line) error {
	var frame strings.Builder
	if s.Live() {
		if !s.drawn {
			frame.WriteString(enterAlternate)
		}
		size := s.Size()
		frame.WriteString(beginFrame)
		for i, line := range s.render(lines[:min(len(lines), size.Height)], size.Width) {
			// Erasing comes first: after a full line it would take the last character.
			if i == min(len(lines), size.Height)-1 {
				frame.WriteString(eraseBelow + line)
			} else {
				frame.WriteString(eraseLine + line + "\r\n")
			}
		}
		frame.WriteString(endFrame)
	} else {
		if s.drawn {
			frame.WriteString("\n")
		}
		frame.WriteString(strings.Join(s.render(lines, 0), "\n") + "\n")
	}
	s.drawn = true
	_, err := io.WriteString(s.out, frame.String())
	return err
}

func (s *Screen) render(lines []Line, width int) []string {
	rendered := make([]string, len(lines))
	for i, line := range lines {
		rendered[i] = line.render(width, s.colour)
	}
	return rendered
}

// Close gives a terminal back as it was, and leaves a last frame in its history.
func (s *Screen) Close(lines []Line) error {
	if !s.Live() || !s.drawn {
		return nil
	}
	_, err := io.WriteString(s.out, leaveAlternate+strings.Join(s.render(lines, s.Size().Width), "\n")+"\n")
	return err
}
