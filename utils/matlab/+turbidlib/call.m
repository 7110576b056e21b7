function result = call(command, text, fields)
% Calls the MEX file with the names and values in the columns of the cell `fields`, raises the
% warnings, and returns a struct. An empty field is absent.
fields = fields(:, ~cellfun('isempty', fields(2, :)));
fields(2, :) = cellfun(@passable, fields(2, :), 'UniformOutput', false);
[values, warnings] = turbid_mex(command, char(text), fields);
for line = regexp(warnings, '[^\n]+', 'match')
    warning('turbid:warning', '%s', line{1});
end
if ischar(values)
    result = values;
    return
end
result = struct();
for pair = values
    value = pair{2};
    if ischar(value)
        value = jsondecode(value);
    end
    path = regexp(pair{1}, '[./]', 'split');
    result = setfield(result, path{:}, value);
end
end

function value = passable(value)
% An array of a class that the library takes, or JSON.
if islogical(value)
    value = uint8(full(value));
elseif isa(value, 'int8') || isa(value, 'int16')
    value = int32(value);
elseif isa(value, 'int64') || issparse(value)
    value = full(double(value));
elseif ~isnumeric(value)
    value = json(value);
end
end

function text = json(value)
% jsonencode would round the numbers, and turn NaN and Inf into null.
if ischar(value) || (isa(value, 'string') && isscalar(value))
    text = jsonencode(char(value));
elseif isa(value, 'string')
    text = json(cellstr(value));
elseif iscell(value)
    text = ['[' strjoin(cellfun(@json, value(:)', 'UniformOutput', false), ',') ']'];
elseif ~isstruct(value) && ~((isnumeric(value) || islogical(value)) && isreal(value) && ismatrix(value))
    error('turbid:input', 'a field holds a %s of size %s, which is no text, real matrix or struct', ...
          class(value), mat2str(size(value)));
elseif isvector(value) && ~isscalar(value) || isempty(value)
    text = json(num2cell(value));
elseif ~isscalar(value)
    text = json(num2cell(value, 2));
elseif isstruct(value)
    names = fieldnames(value)';
    names = names(~cellfun('isempty', struct2cell(value)'));
    members = cellfun(@(name) ['"' name '":' json(value.(name))], names, 'UniformOutput', false);
    text = ['{' strjoin(members, ',') '}'];
elseif isfinite(value)
    text = sprintf('%.17g', value);
else
    text = ['"' regexprep(sprintf('%g', value), '(NaN|Inf)', '_$1_') '"'];
end
end
