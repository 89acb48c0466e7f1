package file

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"salt/state/bind"
	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
)

// partFunctions work on some bytes of a file, or on its size.
func partFunctions() []function.Function {
	return []function.Function{
		function.Query("seek_read", "Return some bytes of a file.", seekRead),
		function.Define("seek_write", "Write text at an offset of a file, and return its length.", seekWrite),
		function.Define("truncate", "Cut a file to a length.", truncate),
		function.Query("diskusage", "Return the bytes in a file, or in all the files below a folder.", diskUsage),
		function.Query("lsattr", "Return the letters that lsattr shows for a path.", listAttributes),
		function.Define("comment_line", "Comment out, or with cmnt=False uncomment, the lines that match.", commentLine),
	}
}

func seekRead(_ context.Context, _ *function.Env, a struct {
	onePath
	Size   int64 `arg:"size,required" doc:"How many."`
	Offset int64 `arg:"offset,required" doc:"Where they start."`
},
) (value.Bytes, error) {
	file, err := files.OpenFile(string(a.Path))
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.NewSectionReader(file, a.Offset, min(max(a.Size, 0), files.MaxRead)))
	return value.Bytes(data), err
}

func seekWrite(_ context.Context, _ *function.Env, a struct {
	onePath
	Data   string `arg:"data,required" doc:"The text."`
	Offset int64  `arg:"offset,required" doc:"Where it goes."`
},
) (int, error) {
	file, err := os.OpenFile(string(a.Path), os.O_WRONLY, 0)
	if err != nil {
		return 0, err
	}
	n, err := file.WriteAt([]byte(a.Data), a.Offset)
	return n, cmp.Or(err, file.Close())
}

func truncate(_ context.Context, _ *function.Env, a struct {
	onePath
	Length int64 `arg:"length,required" doc:"The length, in bytes."`
},
) (value.Value, error) {
	return nil, os.Truncate(string(a.Path), a.Length)
}

func diskUsage(ctx context.Context, _ *function.Env, a onePath) (int64, error) {
	top, err := os.Stat(string(a.Path))
	if err != nil {
		return 0, err
	}
	if !top.IsDir() {
		return top.Size(), nil
	}
	var total int64
	counted := map[int]bool{} // the inodes of files with several names
	err = walk(ctx, string(a.Path), func(relative string, _ fs.DirEntry) error {
		path := filepath.Join(string(a.Path), relative)
		info, _ := look(path, true)
		details, _ := localfs.Describe(path, true)
		if info != nil && info.Mode().IsRegular() && !counted[details.Inode] {
			counted[details.Inode], total = true, total+info.Size()
		}
		return nil
	})
	return total, err
}

func listAttributes(ctx context.Context, env *function.Env, a onePath) (*value.Dict, error) {
	letters, err := attributes(ctx, env, string(a.Path))
	listed := value.NewList()
	for _, letter := range letters {
		listed.Append(string(letter))
	}
	return value.NewDict(string(a.Path), listed), err
}

func commentLine(ctx context.Context, env *function.Env, a struct {
	onePath
	Regex   string           `arg:"regex,required" doc:"A regex for the start of the lines, without their comment character."`
	Char    string           `arg:"char" default:"#" doc:"What starts a comment."`
	Comment bool             `arg:"cmnt" default:"true" doc:"Comment them out; False uncomments them."`
	Backup  bind.TextOrFalse `arg:"backup" default:".bak" doc:"The ending of a copy of the old file, or False for none."`
},
) (value.Value, error) {
	return commentArgs{a.onePath, commenting{a.Regex, a.Char, a.Backup}}.perform(ctx, env, a.Comment)
}
