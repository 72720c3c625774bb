package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/cmd/harness/internal/skillsource"
	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/configure"
	"github.com/harnessd/harness/internal/settings/skills"
)

func skillsCommand(a *app) *cobra.Command {
	return family("skills", "List, search for, install and remove skills",
		a.jsonFlag(&cobra.Command{
			Use: "list", Short: "List the installed skills", Args: noArgs, Aliases: []string{"ls"},
			RunE: func(*cobra.Command, []string) error { return a.searchSkills(nil) },
		}),
		a.jsonFlag(&cobra.Command{
			Use: "search WORD...", Short: "Search the installed skills, and those of skill_sources", Args: arguments(1, -1),
			RunE: func(_ *cobra.Command, words []string) error { return a.searchSkills(words) },
		}),
		installSkillCommand(a), removeSkillCommand(a))
}

func (a *app) installedSkills(s *settings.Settings) ([]skills.Skill, []error) {
	return skills.Load(skills.SkillFolders(a.scope, s.Project)...)
}

// openSource takes a relative folder from the settings as lying in the project.
func (a *app) openSource(address, from string) (*skillsource.Source, error) {
	source, err := skillsource.Open(a.ctx, a.scope.In(from), address)
	if err != nil {
		return nil, errors.Join(errors.New(configure.Mask(fmt.Sprintf("%s can't be read: %v", address, err))), a.ctx.Err())
	}
	a.warnOf(source.Problems)
	return source, nil
}

func (a *app) warnOf(problems []error) {
	for _, problem := range problems {
		a.warn(problem.Error())
	}
}

type listedSkill struct {
	Name        string `json:"name"`
	Where       string `json:"where"` // shipped, user, project, or the address of a source
	Description string `json:"description"`
}

// searchSkills lists the skills that have all the words. With none, it looks in no source.
func (a *app) searchSkills(words []string) error {
	s, err := a.resolve().User()
	if err != nil {
		return err
	}
	var found []listedSkill
	add := func(skill skills.Skill, where string) {
		text := strings.ToLower(skill.Name + " " + skill.Description)
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, strings.ToLower(word)) }) {
			found = append(found, listedSkill{skill.Name, where, skill.Description})
		}
	}
	installed, problems := a.installedSkills(s)
	a.warnOf(problems)
	for _, skill := range installed {
		switch {
		case skill.From.Path == "":
			add(skill, "shipped")
		case skill.From.Project:
			add(skill, "project")
		default:
			add(skill, "user")
		}
	}
	if len(words) > 0 {
		a.eachSource(s, func(address string, source *skillsource.Source) bool {
			for _, skill := range source.Skills {
				add(skill, configure.Mask(address))
			}
			return true
		})
	}
	if a.asJSON {
		return cmp.Or(printList(a, "skills", found), a.ctx.Err())
	}
	if len(found) == 0 {
		return fmt.Errorf("no skill matches, among those installed and in %s; add one with harness config set skill_sources",
			show.Plural(len(s.SkillSources), "source"))
	}
	table := a.table("NAME,WHERE,DESCRIPTION")
	for _, skill := range found {
		table.Add(skill.Name, skill.Where, skill.Description)
	}
	a.print(table.String())
	return a.ctx.Err()
}

func (a *app) eachSource(s *settings.Settings, visit func(string, *skillsource.Source) (more bool)) {
	for _, address := range s.SkillSources {
		source, err := a.openSource(address, s.Project)
		if err != nil {
			a.warn(err.Error())
			continue
		}
		more := visit(address, source)
		source.Close()
		if !more {
			return
		}
	}
}

func installSkillCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "install (FOLDER | GIT-URL) [NAME...]", Short: "Install a source's skills, or those named", Args: arguments(1, -1),
		Long: "Install the skills of a folder or a git repository, or only those named.\nA lone NAME is looked for in skill_sources.",
	}
	place := a.placeFlag(cmd)
	force := cmd.Flags().Bool("force", false, "replace a skill of the same name")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		s, err := a.resolve().User()
		if err != nil {
			return err
		}
		folder := skillFolder(place(), s)
		if _, err := os.Stat(args[0]); err != nil && len(args) == 1 && !strings.ContainsAny(args[0], `/\:`) {
			return a.installByName(s, args[0], folder, *force)
		}
		source, err := a.openSource(args[0], a.dir)
		if err != nil {
			return err
		}
		defer source.Close()
		return a.install(source, args[1:], folder, *force)
	}
	return cmd
}

func skillFolder(place configure.Place, s *settings.Settings) string {
	if place.Project {
		return skills.ProjectDir(s.Project)
	}
	return skills.UserDir(place.Home)
}

func removeSkillCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "remove NAME", Short: "Remove a skill and its files", Args: arguments(1, 1), Aliases: []string{"rm"}, SuggestFor: []string{"delete", "uninstall"}}
	place := a.placeFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		s, err := a.resolve().User()
		if err != nil {
			return err
		}
		folder := skillFolder(place(), s)
		installed, _ := skills.Load(skills.Folder{Path: folder}) // one that can't be read has no name to go by
		i := slices.IndexFunc(installed, named(args[0]))
		if i < 0 || installed[i].Dir == "" {
			return misuse("there is no skill %q in %s: harness skills says where each is, and --project removes a project's", args[0], show.Path(a.dir, folder))
		}
		if err := os.RemoveAll(installed[i].Dir); err != nil {
			return err
		}
		a.printf("Removed %s.", show.Path(a.dir, installed[i].Dir))
		return nil
	}
	return cmd
}

func named(name string) func(skills.Skill) bool {
	return func(skill skills.Skill) bool { return skill.Name == name }
}

func (a *app) installByName(s *settings.Settings, name, folder string, replace bool) error {
	err := misuse("%q is no folder, and no skill in %s", name, show.Plural(len(s.SkillSources), "configured source"))
	a.eachSource(s, func(_ string, source *skillsource.Source) bool {
		if !slices.ContainsFunc(source.Skills, named(name)) {
			return true
		}
		err = a.install(source, []string{name}, folder, replace)
		return false
	})
	return cmp.Or(a.ctx.Err(), err)
}

func (a *app) install(source *skillsource.Source, names []string, folder string, replace bool) error {
	if len(source.Skills) == 0 {
		return fmt.Errorf("no skill was found there: a skill is a folder with a %s", skills.FileName)
	}
	for _, name := range names {
		if !slices.ContainsFunc(source.Skills, named(name)) {
			return misuse("that source has no skill %q", name)
		}
	}
	var failures []error
	for _, skill := range source.Skills {
		if len(names) > 0 && !slices.Contains(names, skill.Name) {
			continue
		}
		target, err := skillsource.Install(skill, folder, replace)
		if errors.Is(err, fs.ErrExist) {
			err = fmt.Errorf("%s is already installed in %s: add --force to replace it", skill.Name, target)
		}
		failures = append(failures, err)
		if err == nil {
			a.printf("Installed %s in %s.", skill.Name, show.Path(a.dir, target))
		}
	}
	return errors.Join(failures...)
}
