package sessions

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

const maxTitle = 80 // characters

// entitle names the session after the first line of its first prompt.
func (s *Session) entitle(prompt string) {
	if s.store.get().Title != "" {
		return
	}
	line, _, _ := strings.Cut(strings.TrimSpace(prompt), "\n")
	title := []rune(strings.TrimSpace(s.stream.secrets().String(line)))
	if err := s.store.update(func(st *settings) { st.Title = cmp.Or(st.Title, string(title[:min(len(title), maxTitle)])) }); err != nil {
		s.journalBroke(err)
	}
}

// Rename gives a session another title, whether or not it is open.
func (m *Manager) Rename(id, title string) error {
	title = quote.Flat(title)
	if length := len([]rune(title)); length == 0 || length > maxTitle {
		return invalid("title: it must have from 1 to %d characters, and has %d", maxTitle, length)
	}
	s, err := m.Get(id)
	if err != nil {
		st, err := m.storeFor(protocol.OpenParams{Resume: id})
		if err != nil {
			return err
		}
		return errors.Join(st.update(func(st *settings) { st.Title = title }), st.close())
	}
	if err := s.store.update(func(st *settings) { st.Title = s.stream.secrets().String(title) }); err != nil {
		return unwritable(err)
	}
	s.Emit(protocol.SessionRenamed{Title: s.store.get().Title})
	return nil
}

// Search is [Manager.List] for the sessions that have query in their title or in a message, in any case.
func (m *Manager) Search(cwd, query string) ([]protocol.SessionInfo, error) {
	const longestQuery = 1000
	if len(query) > longestQuery {
		return nil, invalid("query: it is over %d bytes, which is the limit", longestQuery)
	}
	infos, err := m.List(cwd)
	if err != nil || strings.TrimSpace(query) == "" {
		return infos, err
	}
	wanted := regexp.MustCompile("(?i)" + regexp.QuoteMeta(strings.ToValidUTF8(strings.TrimSpace(query), "")))
	found := infos[:0]
	for _, info := range infos {
		st, _ := m.storeOf(info.SessionID)
		_ = st.eachTurn(func(record turnRecord) { // a damaged session is searched as far as it can be read
			if info.Match == "" {
				info.Match = around(wanted, cmp.Or(record.typed(), record.Steer, record.Text))
			}
		})
		if info.Match != "" || wanted.MatchString(info.Title) {
			found = append(found, info)
		}
	}
	return found, nil
}

// around returns the first match in text with a few words on either side, or "".
func around(wanted *regexp.Regexp, text string) string {
	const margin = 40
	at := wanted.FindStringIndex(text)
	if at == nil {
		return ""
	}
	return quote.Flat(strings.ToValidUTF8(text[max(at[0]-margin, 0):min(at[1]+margin, len(text))], ""))
}
