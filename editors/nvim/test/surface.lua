-- Prints the names that users rely on, for api/nvim.txt.
local config = require("harness.internal.config")

---@param form string
---@param names string[]
local function list(form, names)
  for _, name in ipairs(names) do
    io.write(form:format(name), "\n")
  end
end

list("command :%s", vim.fn.getcompletion("Harness", "command"))
list("command :Harness %s", vim.fn.getcompletion("Harness ", "cmdline"))
list('function require("harness").%s', vim.tbl_keys(require("harness")))
list("option %s", vim.tbl_keys(config.TYPES))
list("option permission_mode = %q", config.MODES)

vim.cmd("Harness")
for _, map in ipairs(vim.api.nvim_buf_get_keymap(vim.fn.bufnr("harness://"), "n")) do
  list("key %s", vim.startswith(map.rhs or "", "<Cmd>Harness") and { map.lhs .. " " .. map.rhs } or {})
end

vim.api.nvim_create_autocmd("User", {
  callback = function(fired)
    list("autocommand User %s", { fired.match })
  end,
})
require("harness.internal.project").new("nowhere", {}):receive({ type = "bridge_started" })
