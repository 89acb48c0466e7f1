package user

import (
	"context"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/modules/shadow"
	"salt/state/value"
)

const redacted = "XXX-REDACTED-XXX"

type passwordArgs struct {
	Password     string       `arg:"password" doc:"The password's hash."`
	HashPassword bool         `arg:"hash_password" doc:"Take password as plain text, and hash it."`
	Enforce      bool         `arg:"enforce_password" default:"true" doc:"Replace a password that has been set before."`
	Empty        bool         `arg:"empty_password" doc:"Let the user in without a password."`
	Lock         *bool        `arg:"password_lock" doc:"Lock, or unlock, the password."`
	Date         *shadow.Days `arg:"date" doc:"The day of the last change of password, counted from 1970."`
	Min          *shadow.Days `arg:"mindays" doc:"The least days between changes of password."`
	Max          *shadow.Days `arg:"maxdays" doc:"The most days for which a password is valid."`
	Inactive     *shadow.Days `arg:"inactdays" doc:"The days after a password expires until the account is locked."`
	Warn         *shadow.Days `arg:"warndays" doc:"The days of warning before a password expires."`
	Expire       *shadow.Days `arg:"expire" doc:"The day on which the account expires, counted from 1970; -1 for never."`
}

// passwordWork is what a shadow entry lacks.
type passwordWork struct {
	amiss  *value.Dict
	hash   *string
	ageing []string // options for chage
	lock   *bool
}

// hasPassword passes over False, which templates write for "none" and which binds as this text.
func (a passwordArgs) hasPassword() bool { return a.Password != "" && a.Password != "False" }

func (a passwordArgs) given() bool {
	return a != passwordArgs{Enforce: a.Enforce, HashPassword: a.HashPassword}
}

func (a passwordArgs) work(name string) (passwordWork, error) {
	w := passwordWork{amiss: value.NewDict()}
	if !a.given() {
		return w, nil
	}
	entry, err := shadow.Lookup(name)
	if err != nil {
		return w, err
	}
	if w.hash, err = a.newHash(entry); err != nil {
		return w, err
	} else if w.hash != nil {
		if entry.Hash = *w.hash; a.Empty {
			w.amiss.Set("empty_password", true)
		} else {
			w.amiss.Set("passwd", redacted)
		}
	}
	age := func(key, option string, want *shadow.Days, have int) {
		if want != nil && int(*want) != have {
			w.amiss.Set(key, int(*want))
			w.ageing = append(w.ageing, option, strconv.Itoa(int(*want)))
		}
	}
	age("date", "-d", a.Date, entry.LastChange)
	if a.Date != nil && w.hash != nil && !w.amiss.Has("date") {
		// Setting a password moves the date, so it is put back.
		w.ageing = append(w.ageing, "-d", strconv.Itoa(entry.LastChange))
	}
	age("mindays", "-m", a.Min, entry.Min)
	age("maxdays", "-M", a.Max, entry.Max)
	age("inactdays", "-I", a.Inactive, entry.Inactive)
	age("warndays", "-W", a.Warn, entry.Warn)
	if a.Expire != nil && *a.Expire != 0 {
		age("expire", "-E", a.Expire, entry.Expire)
	}
	if a.Lock != nil && *a.Lock != entry.Locked() {
		w.lock = a.Lock
		w.amiss.Set("password_lock", *a.Lock)
	}
	return w, nil
}

// newHash returns nil if the entry's hash may stay.
func (a passwordArgs) newHash(entry shadow.Entry) (*string, error) {
	password, have := a.Password, entry.Hash
	if a.Lock != nil && *a.Lock && !strings.HasPrefix(password, "!") {
		have = strings.TrimPrefix(have, "!")
	}
	neverSet := entry.Hash == shadow.NoPassword || entry.Hash == "!!"
	switch {
	case a.Empty && have != "":
		return new(""), nil
	case a.Empty || !a.hasPassword() || !a.Enforce && !neverSet:
		return nil, nil
	case !a.HashPassword && have != password:
		return &password, nil
	case a.HashPassword && !shadow.Matches(password, have):
		hash, err := shadow.Crypt(password, "", "sha512")
		return &hash, err
	}
	return nil, nil
}

func (w passwordWork) apply(ctx context.Context, env *function.Env, name string) error {
	if w.hash != nil {
		if err := shadow.SetHash(ctx, env, name, *w.hash); err != nil {
			return err
		}
	}
	if w.lock != nil {
		if err := shadow.SetLocked(ctx, env, name, *w.lock); err != nil {
			return err
		}
	}
	if len(w.ageing) > 0 {
		return shadow.Age(ctx, env, name, w.ageing...)
	}
	return nil
}
