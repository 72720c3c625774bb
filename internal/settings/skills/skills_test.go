package skills

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func folder(t *testing.T, name, text string) string {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, name), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, name, FileName), []byte(text), 0o600))
	return dir
}

func TestLaterSkillsReplaceEarlierOnes(t *testing.T) {
	found, problems := Load(Folder{Path: folder(t, "debug", "# Mine\nBody")}, Folder{Path: folder(t, "broken", "---\nname: x\n---")}, Folder{Path: "nowhere"})
	require.Len(t, found, 3)
	assert.Equal(t, "commit debug review-pr", found[0].Name+" "+found[1].Name+" "+found[2].Name)
	assert.Equal(t, "Mine", found[1].Description)
	assert.Regexp(t, "(?s)^# Mine\nBody.*now.*own files are in .*debug$", found[1].Instructions("now"))
	require.Len(t, problems, 1)
	assert.ErrorContains(t, problems[0], "needs a description")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "---\nname: n\ndescription: \"Use when: it breaks\"\n---\nOne\n---\nTwo\n"
	for _, text := range []string{
		clean, "\ufeff\r\n" + strings.ReplaceAll(clean, "\n", "\r\n"), "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		strings.ReplaceAll(clean, "\n", "\r"), strings.Replace(clean, "name:", "name\u00a0:", 1),
		strings.ReplaceAll(clean, `"`, ""), "--- \nName: n\nDescription: >\n  Use when:\n  it breaks\n---\nOne\n---\nTwo",
	} {
		dir := filepath.Join(folder(t, "f", text), "f")
		skill, err := Read(dir)
		require.NoError(t, err)
		assert.Equal(t, Skill{Name: "n", Description: "Use when: it breaks", Body: "One\n---\nTwo", Dir: dir}, skill)
	}
}

func FuzzParseDocument(f *testing.F) {
	f.Add("---\nname: ../a\ndescription: &a [*a]\ntools: [Read, Grep]\n---\nbody")
	f.Fuzz(func(t *testing.T, text string) {
		if skill, err := parse(text, "name/SKILL.md", false); err == nil {
			assert.Regexp(t, `^[^./\\\s][^/\\\s]*$`, skill.Name)
			assert.NotContains(t, skill.Description, "\n")
		}
	})
}

func TestASkillTakesItsArgumentsWholeOrByPosition(t *testing.T) {
	skill := Skill{Body: "Move $0 to $ARGUMENTS[1] for $5 or $10 ($ARGUMENTS)"}
	assert.Equal(t, `Move a $1 to b for $5 or $10 ("a $1" b)`, skill.Instructions(`"a $1" b`))
}
