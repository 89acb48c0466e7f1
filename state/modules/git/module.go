// Package git manages checkouts and settings through the system's git, which never gets to prompt.
// No state discards a local change, commit or file unless one of its force arguments says so.
package git

import (
	"slices"

	"salt/state/function"
)

// Module returns the git functions and states.
func Module() function.Module {
	return function.Module{
		Name:      "git",
		Functions: slices.Concat(questions(), localCommands(), remoteCommands()),
		States: []function.State{
			function.DefineState("latest", "Clone a repository, and keep it at a branch, tag or commit.", planLatest),
			function.DefineState("detached", "Keep a clone at a commit, on no branch.", planDetached),
			function.DefineState("cloned", "Clone a repository once.", planCloned),
			function.DefineState("present", "Make an empty repository.", planPresent),
			function.DefineState("config_set", "Give a setting its value.", planConfigSet),
			function.DefineState("config_unset", "Remove the settings that match.", planConfigUnset),
		},
	}
}

// questions change nothing. One that passes on the caller's options could, so it is no Query.
func questions() []function.Function {
	return []function.Function{
		function.Query("version", "Return git's version.", version),
		function.Query("revision", "Return the hash of a revision.", revision),
		function.Query("describe", "Name a revision by the nearest tag.", describe),
		function.Query("current_branch", "Return the branch that is checked out.", currentBranch),
		function.Query("list_branches", "List the branches.", listBranches),
		function.Query("list_tags", "List the tags.", listTags),
		function.Query("status", "Return the files that are modified, new, deleted or untracked.", status),
		function.Query("remotes", "Return the URLs of each remote.", listRemotes),
		function.Query("remote_get", "Return the URLs of one remote.", getRemote),
		function.Query("config_get", "Return a setting's value, or None.", configGet),
		function.Query("config_get_regexp", "Return the values of the settings that match.", configGetMatching),
		function.Query("config_get_regex", "The same as git.config_get_regexp.", configGetMatching),
		function.Query("is_worktree", "Say whether a folder is in an additional checkout.", isWorktree),
		function.Query("list_worktrees", "Describe the checkouts of a repository.", listWorktrees),
		function.Query("merge_tree", "Show what merging two revisions would give.", mergeTree),
		function.Define("rev_parse", "Run git rev-parse.", revParse),
		function.Define("diff", "Return the differences between revisions or files.", diff),
		function.Define("merge_base", "Return the common ancestor of revisions.", mergeBase),
	}
}

func localCommands() []function.Function {
	return []function.Function{
		function.Define("init", "Make a repository.", initialize),
		function.Define("add", "Stage a file.", add),
		function.Define("rm", "Remove a file, and stage that.", remove),
		function.Define("commit", "Commit what is staged.", commit),
		function.Define("branch", "Make, rename or delete a branch.", branch),
		function.Define("tag", "Make or delete a tag.", tag),
		function.Define("checkout", "Check a revision out.", checkOut),
		function.Define("discard_local_changes", "Undo the changes that are not staged.", discard),
		function.Define("merge", "Merge a revision.", merge),
		function.Define("rebase", "Rebase the current branch.", rebase),
		function.Define("reset", "Run git reset.", reset),
		function.Define("stash", "Run git stash.", stash),
		function.Define("symbolic_ref", "Read or set a symbolic ref.", symbolicRef),
		function.Define("archive", "Write a revision's files to an archive.", archive),
		function.Define("config_set", "Set a setting, and return its values.", configSet),
		function.Define("config_unset", "Remove a setting.", configUnset),
		function.Define("worktree_add", "Make an additional checkout.", addWorktree),
		function.Define("worktree_prune", "Forget the checkouts whose folders are gone.", pruneWorktrees),
		function.Define("worktree_rm", "Remove an additional checkout, with its local changes.", removeWorktree),
	}
}

func remoteCommands() []function.Function {
	return []function.Function{
		function.Define("clone", "Clone a repository.", cloneInto),
		function.Define("fetch", "Fetch from a remote, and return what changed.", fetchFrom),
		function.Define("pull", "Fetch and merge.", pull),
		function.Define("push", "Push to a remote.", push),
		function.Define("submodule", "Run git submodule.", submodule),
		function.Define("ls_remote", "Return the hash of each ref of a remote.", listRemote),
		function.Define("remote_refs", "Return the hash of each ref of the repository at a URL.", remoteRefs),
		function.Define("remote_set", "Add or change a remote.", setRemote),
	}
}
